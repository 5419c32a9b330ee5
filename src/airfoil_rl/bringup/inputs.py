"""All that a rig reads: its signals, then its pitot if it has one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.settings import Config
from airfoil_rl.task.channels import Signal
from airfoil_rl.task.rows import Rows, usable

Values = NDArray[np.float64]
FEWEST_SAMPLES = 5
PITOT = "pitot"


@dataclass(frozen=True)
class InputChannel:
    column: int
    """Its place in `all_readings`."""
    signal: Signal | None
    """None for the pitot."""
    has_zero: bool = True

    @property
    def name(self) -> str:
        return self.signal.name if self.signal else PITOT

    @property
    def label(self) -> str:
        """As tables and findings show it, such as "x/c 0.9" or "lift"."""
        return f"x/c {self.x_over_c:g}" if self.is_plain_tap else self.name

    @property
    def unit(self) -> str:
        return self.signal.reading_unit if self.signal else "Pa"

    @property
    def x_over_c(self) -> float | None:
        return self.signal.x_over_c if self.signal else None

    @property
    def is_pitot(self) -> bool:
        return self.signal is None

    @property
    def is_tap(self) -> bool:
        return self.x_over_c is not None

    @property
    def is_plain_tap(self) -> bool:
        return bool(self.signal and self.signal.is_plain_tap)

    @property
    def is_upper_tap(self) -> bool:
        return bool(self.signal and self.is_tap and self.signal.surface == "upper")

    @property
    def has_cp(self) -> bool:
        """Whether it is judged against the dynamic pressure."""
        return self.is_tap or self.is_pitot

    def amount(self, value: float, sign: str = "") -> str:
        """A reading with its unit. Only a pressure has a known scale, and so fixed decimals."""
        digits = ".1f" if self.has_cp else ".3g"
        return f"{value:{sign}{digits}} {self.unit}".removesuffix(" 1")


def rig_inputs(config: Config) -> list[InputChannel]:
    zeroed = config.rig.zeroed_signals
    inputs = [
        InputChannel(column, signal, signal.is_tap or signal.name in zeroed)
        for column, signal in enumerate(config.channels.signals)
    ]
    return inputs + [InputChannel(len(inputs), None)] * config.rig.has_pitot


def find_pressure(config: Config, wanted: float | str) -> InputChannel:
    """An input that is read in Pa, by its name or its x/c. The upper tap goes before a lower."""
    inputs, text = rig_inputs(config), str(wanted)
    try:
        x_over_c = float(text.replace(",", "."))
        found = [each for each in inputs if each.x_over_c == x_over_c]
        found = [each for each in found if each.is_plain_tap] or found
    except ValueError:
        found = [each for each in inputs if text in (each.name, each.label)]
        found = found or [each for each in inputs if each.name == text.lower()]
    if not found:
        names = [each.label.removeprefix("x/c ") for each in inputs if each.unit == "Pa"]
        others = f", only {names}; {suggest(text, names)}" if names else ", and reads no pressure"
        raise ConfigError(f"The rig has no channel {wanted}{others}")
    if len(found) > 1:
        names = [each.name for each in found]
        raise ConfigError(f"Several taps are at x/c {wanted}; name one of {names}")
    if found[0].unit != "Pa":
        raise ConfigError(f"{wanted} is read in {found[0].unit}; name a channel that is read in Pa")
    return found[0]


def all_readings(rows: Rows, config: Config) -> Values:
    """Ticks × inputs, each in its own unit; NaN where a sample was bad."""
    pitot = [rows["pitot_pa"]] * config.rig.has_pitot
    return np.column_stack((rows["reading"], *pitot)).astype(float)


def good_readings(rows: Rows, config: Config) -> Values:
    """The same for the usable ticks alone."""
    good = rows[usable(rows)]
    if len(good) < FEWEST_SAMPLES:
        raise RigError(
            f"Only {len(good)} of {len(rows)} samples were good and on time; "
            "`airfoil-rl check` says why"
        )
    return all_readings(good, config)
