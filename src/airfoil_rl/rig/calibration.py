"""Finds the calibration that a run must use, and refuses one that cannot be trusted."""

from datetime import UTC, datetime
from pathlib import Path

from airfoil_rl.config.calibration import Calibration
from airfoil_rl.config.hardware import HardwareSettings
from airfoil_rl.config.settings import Config
from airfoil_rl.config.sim import SimSettings
from airfoil_rl.config.validation import origins_in, validated
from airfoil_rl.config.yaml_text import read_yaml
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.sim.rig import valve_curve

_FIX = "With the wind off, run `airfoil-rl calibrate zero` with this config."


def read_calibration(path: Path) -> Calibration:
    document = read_yaml(path)
    return validated(Calibration, document.data, origins_in(document, path))


def calibration_for(config: Config) -> Calibration:
    rig = config.rig
    if isinstance(rig, SimSettings):
        return Calibration(valve=valve_curve(rig, config.limits.max_volts))
    if not isinstance(rig, HardwareSettings) or not isinstance(rig.calibration, Path):
        return Calibration()
    path = rig.calibration
    calibration = read_calibration(path) if path.exists() else Calibration()
    if (zero := calibration.zero) is None:
        raise ConfigError(f"rig.calibration: there is no zero in {path}. {_FIX}")
    if zero.taps != rig.tap_positions:
        raise ConfigError(
            f"rig.calibration: {path} is for the taps {list(zero.taps)}, "
            f"but the rig has {list(rig.tap_positions)}. {_FIX}"
        )
    age_s = (datetime.now(UTC) - zero.measured_at).total_seconds()
    if abs(age_s) > rig.zero_max_age_s:
        raise ConfigError(
            f"rig.calibration: the zero in {path} is {age_s / 60:.0f} minutes old, and "
            f"rig.zero_max_age_s allows {rig.zero_max_age_s / 60:.0f}. {_FIX}"
        )
    return calibration
