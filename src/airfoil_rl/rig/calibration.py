"""Finds the calibration that a run must use, and refuses one that cannot be trusted."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from airfoil_rl.config.validation import origins_in, validated
from airfoil_rl.config.yaml_text import read_yaml
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.rig.sim.rig import valve_curve
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.settings import Config
from airfoil_rl.task.calibration import Calibration, ValveCurve, Zero
from airfoil_rl.task.channels import Actuator

# A clock that is set while it runs may step back a little.
CLOCK_SLACK_S = 60
_ZERO_FIX = (
    "With the wind off, run `airfoil-rl calibrate zero` with this config, or with your lab's own."
)


def calibration_path(config: Config) -> Path | None:
    named = config.rig.calibration if isinstance(config.rig, HardwareSettings) else None
    return named if isinstance(named, Path) else None


def read_calibration(path: Path) -> Calibration:
    document = read_yaml(path)
    return validated(Calibration, document.data or {}, origins_in(document, path))


def stored_calibration(config: Config) -> Calibration:
    """What is on file for the rig, trustworthy or not. A model knows its own valve."""
    if isinstance(config.rig, SimSettings):
        curve, valves = valve_curve(config.rig, config.limits.max_volts), config.channels.actuators
        if len(valves) == 1:
            return Calibration(simulated=True, valve=curve)
        return Calibration(simulated=True, valves={valve.name: curve for valve in valves})
    path = calibration_path(config)
    return read_calibration(path) if path and path.exists() else Calibration()


def calibration_for(config: Config) -> Calibration:
    calibration = stored_calibration(config)
    if problems := calibration_problems(calibration, config):
        raise ConfigError("\n".join(problems))
    return calibration


def calibration_problems(calibration: Calibration, config: Config) -> list[str]:
    """Why a run may not use the file that the config names."""
    rig, path = config.rig, calibration_path(config)
    if not (path and isinstance(rig, HardwareSettings)):
        return []
    if calibration.simulated and not rig.simulated:
        return [f"rig.calibration: {path} is from a simulated tunnel; name another file."]
    problems = []
    if (zero := calibration.zero) is None:
        if _needs_a_zero(config):
            problems.append(f"there is no zero in {path}. {_ZERO_FIX}")
    elif problem := zero_mismatch(zero, config) or _staleness(zero, rig.zero_max_age_s):
        problems.append(f"the zero in {path} {problem}. {_ZERO_FIX}")
    channels = config.channels
    for actuator, curve in zip(channels.actuators, calibration.curves(channels), strict=True):
        if curve and (problem := curve_shortfall(curve, config, actuator)):
            whose = "the valve curve" if channels.is_one_valve else f"the curve of {actuator.name}"
            problems.append(f"{whose} in {path} {problem}. Run `airfoil-rl calibrate valve`.")
    return [f"rig.calibration: {problem}" for problem in problems]


def zero_mismatch(zero: Zero, config: Config) -> str | None:
    """Why the offsets are not those of this rig's channels, if so."""
    channels = config.channels
    if zero.taps != channels.taps:
        return f"is for the taps {list(zero.taps)}, but the rig has {list(channels.taps)}"
    zeroed = _zeroed_names(config)
    if missing := [name for name in zeroed if name not in zero.offsets]:
        return f"has no offset for {', '.join(missing)}"
    if extra := [name for name in zero.offsets if name not in zeroed]:
        return f"has an offset for {', '.join(extra)}, which this rig does not zero"
    if zero.wiring and zero.wiring != wiring_digest(config):
        return "was taken before a sign, address, part or scale in rig.sensors changed"
    return None


def curve_shortfall(
    curve: ValveCurve, config: Config, actuator: Actuator | None = None
) -> str | None:
    """Why the curve does not cover an actuator's commands, if so; by default, the first one's."""
    actuator = actuator or config.channels.actuators[0]
    if not actuator.is_valve:
        return f"is for a valve, which {actuator} is not"
    if curve.volts[-1] < actuator.max:
        bound = "limits.max_volts" if actuator.max == config.limits.max_volts else "its `max`"
        return f"ends at {curve.volts[-1]:g} V, short of {bound} ({actuator.max:g} V)"
    return None


def wiring_digest(config: Config) -> str | None:
    """Of the settings that a zero depends on. Signals without a zero may come and go."""
    if not isinstance(config.rig, HardwareSettings):
        return None
    leave_readings_alone = {"link", "device", "read_twice", "range_pa", "signals"}
    devices = []
    for device in config.rig.sensor_devices.values():
        wiring = device.model_dump(mode="json", exclude=leave_readings_alone, exclude_defaults=True)
        if zeroed := [each for each in device.signals if each.zero]:
            wiring["signals"] = [
                each.model_dump(exclude={"range"}, exclude_defaults=True) for each in zeroed
            ]
        if device.taps or device.pitot or zeroed:
            devices.append(wiring)
    text = json.dumps(devices[0] if len(devices) == 1 else devices, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _zeroed_names(config: Config) -> list[str]:
    taps = [signal.name for signal in config.channels.signals if signal.is_tap]
    return [*taps, *config.rig.zeroed_signals]


def _needs_a_zero(config: Config) -> bool:
    return bool(_zeroed_names(config)) or config.rig.has_pitot


def _staleness(zero: Zero, max_age_s: float) -> str | None:
    age_s = (datetime.now(UTC) - zero.measured_at).total_seconds()
    if age_s < -CLOCK_SLACK_S:
        return f"is dated {-age_s / 60:.0f} minutes ahead of this computer's clock"
    if age_s > max_age_s:
        allowed = f"rig.zero_max_age_s allows {max_age_s / 60:.0f}"
        return f"is {age_s / 60:.0f} minutes old, and {allowed}"
    return None
