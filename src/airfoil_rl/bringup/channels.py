"""A rig's pressure channels: its taps, then its pitot if it has one."""

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.settings import Config
from airfoil_rl.task.rows import Rows, usable

Values = NDArray[np.float64]
FEWEST_SAMPLES = 5
PITOT = "pitot"


def channel_names(config: Config) -> list[str]:
    has_pitot = isinstance(config.rig, HardwareSettings) and config.rig.has_pitot
    return [f"x/c {tap:g}" for tap in config.rig.tap_positions] + [PITOT] * has_pitot


def find_channel(config: Config, wanted: float | str) -> int:
    """The column of a tap's x/c, or of `pitot`."""
    names = [name.removeprefix("x/c ") for name in channel_names(config)]
    try:
        name = f"{float(str(wanted).replace(',', '.')):g}"
    except ValueError:
        name = str(wanted).lower()
    if name not in names:
        raise ConfigError(f"The rig has no channel {wanted}, only {names}; {suggest(name, names)}")
    return names.index(name)


def all_readings_pa(rows: Rows, config: Config) -> Values:
    """Ticks × channels; NaN where a sample was bad."""
    readings = np.column_stack((rows["pressure_pa"], rows["pitot_pa"])).astype(float)
    return readings[:, : len(channel_names(config))]


def good_readings_pa(rows: Rows, config: Config) -> Values:
    """The same for the usable ticks alone."""
    good = rows[usable(rows)]
    if len(good) < FEWEST_SAMPLES:
        raise RigError(
            f"Only {len(good)} of {len(rows)} samples were good and on time; "
            "`airfoil-rl check` says why"
        )
    return all_readings_pa(good, config)
