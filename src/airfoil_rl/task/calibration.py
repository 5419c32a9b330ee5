"""What has been measured about a rig: its sensors' zero and its valves' curves."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from airfoil_rl.config.section import Section, TapPositions, key_error
from airfoil_rl.task.channels import MAX_ACTUATORS, MAX_SIGNALS, Channels, Name, tap_name

MAX_CURVE_POINTS = 1000
MAX_CURVE_VOLTS = 10
MAX_JET_MPS = 400

Pascals = Annotated[float, Field(ge=-1e7, le=1e7)]
SignalOffset = Annotated[float, Field(ge=-1e12, le=1e12)]
JetSpeed = Annotated[float, Field(ge=0, le=MAX_JET_MPS)]
Volts = Annotated[float, Field(ge=0, le=MAX_CURVE_VOLTS)]


class Zero(Section):
    """Readings with the wind off, which are subtracted from every later one."""

    measured_at: AwareDatetime
    """When, with the time zone."""
    taps: TapPositions
    """Chord positions of the taps that x/c alone names, in the rig's order."""
    offsets_pa: tuple[Pascals, ...]
    """Each tap's mean reading, with its sign applied."""
    signal_offsets: dict[Name, SignalOffset] = Field(default_factory=dict, max_length=MAX_SIGNALS)
    """The same by name, for other taps (in Pa) and signals that have a zero (in their unit)."""
    pitot_offset_pa: Pascals = 0
    """The same for the pitot."""
    temperature_c: float | None = Field(None, ge=-100, le=200)
    """The sensors' mean temperature, if they give one."""
    wiring: str | None = Field(None, max_length=64)
    """A digest of the sensors' signs, addresses and scales, for which alone the offsets hold."""

    @property
    def offsets(self) -> dict[str, float]:
        """All of them, by the signal's name."""
        by_tap = zip(map(tap_name, self.taps), self.offsets_pa, strict=True)
        return dict(by_tap) | self.signal_offsets

    @model_validator(mode="after")
    def _one_per_tap(self) -> Self:
        if len(self.offsets_pa) != len(self.taps):
            raise key_error("offsets_pa", f"needs {len(self.taps)} values, one per tap")
        return self


class ValveCurve(Section):
    """Steady jet speed against command, on a rising and on a falling sweep."""

    volts: tuple[Volts, ...] = Field(min_length=2, max_length=MAX_CURVE_POINTS)
    """The commands, rising from 0 V."""
    rising_mps: tuple[JetSpeed, ...]
    """Jet speed at each command, reached from below."""
    falling_mps: tuple[JetSpeed, ...]
    """Jet speed at each command, reached from above."""

    @model_validator(mode="after")
    def _one_per_command(self) -> Self:
        if self.volts[0] or any(lower >= higher for lower, higher in pairwise(self.volts)):
            raise key_error("volts", "must start at 0 and rise from one to the next")
        for key in ("rising_mps", "falling_mps"):
            if len(getattr(self, key)) != len(self.volts):
                raise key_error(key, f"needs {len(self.volts)} values, one per command")
        return self


class Calibration(Section):
    """The file that `calibrate` writes. Every episode holds a copy."""

    format_version: Literal[1, 2] = 2
    """The version of this layout."""
    simulated: bool = False
    """Whether it came from a simulated tunnel; real hardware then refuses it."""
    zero: Zero | None = None
    valve: ValveCurve | None = None
    valves: dict[Name, ValveCurve] = Field(default_factory=dict, max_length=MAX_ACTUATORS)
    """For a rig with several actuators, in place of `valve`: the curves by name."""

    def curves(self, channels: Channels) -> list[ValveCurve | None]:
        """One for each actuator."""
        only = self.valve if channels.is_one_valve else None
        return [self.valves.get(each.name, only) for each in channels.actuators]
