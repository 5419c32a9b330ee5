"""What has been measured about a rig: its sensors' zero and its valve's curve."""

from typing import Literal

from pydantic import AwareDatetime

from airfoil_rl.config.section import Section


class Zero(Section):
    """Readings with the wind off, which are subtracted from every later one."""

    measured_at: AwareDatetime
    taps: tuple[float, ...]
    offsets_pa: tuple[float, ...]
    pitot_offset_pa: float = 0
    temperature_c: float | None = None


class ValveCurve(Section):
    """Steady jet speed against command, on a rising and on a falling sweep."""

    volts: tuple[float, ...]
    rising_mps: tuple[float, ...]
    falling_mps: tuple[float, ...]


class Calibration(Section):
    format_version: Literal[1] = 1
    zero: Zero | None = None
    valve: ValveCurve | None = None
