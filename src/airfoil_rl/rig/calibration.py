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
        problems.append(f"there is no zero in {path}. {_ZERO_FIX}")
    elif problem := zero_mismatch(zero, config) or _staleness(zero, rig.zero_max_age_s):
        problems.append(f"the zero in {path} {problem}. {_ZERO_FIX}")
    if calibration.valve and (problem := curve_shortfall(calibration.valve, config)):
        problems.append(f"the valve curve in {path} {problem}. Run `airfoil-rl calibrate valve`.")
    return [f"rig.calibration: {problem}" for problem in problems]


def zero_mismatch(zero: Zero, config: Config) -> str | None:
    """Why the offsets are not those of this rig's channels, if so."""
    if zero.taps != (taps := config.channels.taps):
        return f"is for the taps {list(zero.taps)}, but the rig has {list(taps)}"
    if zero.wiring and zero.wiring != wiring_digest(config):
        return "was taken before a sign, address, part or scale in rig.sensors changed"
    return None


def curve_shortfall(curve: ValveCurve, config: Config) -> str | None:
    if curve.volts[-1] < (max_volts := config.limits.max_volts):
        return f"ends at {curve.volts[-1]:g} V, short of limits.max_volts ({max_volts:g} V)"
    return None


def wiring_digest(config: Config) -> str | None:
    if not isinstance(config.rig, HardwareSettings):
        return None
    leave_readings_alone = {"link", "device", "read_twice", "range_pa"}
    wiring = config.rig.sensors.model_dump(
        mode="json", exclude=leave_readings_alone, exclude_defaults=True
    )
    return hashlib.sha256(json.dumps(wiring, sort_keys=True).encode()).hexdigest()[:12]


def _staleness(zero: Zero, max_age_s: float) -> str | None:
    age_s = (datetime.now(UTC) - zero.measured_at).total_seconds()
    if age_s < -CLOCK_SLACK_S:
        return f"is dated {-age_s / 60:.0f} minutes ahead of this computer's clock"
    if age_s > max_age_s:
        allowed = f"rig.zero_max_age_s allows {max_age_s / 60:.0f}"
        return f"is {age_s / 60:.0f} minutes old, and {allowed}"
    return None
