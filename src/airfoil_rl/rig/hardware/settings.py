"""Settings of a rig of real devices."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from airfoil_rl.config.section import key_error
from airfoil_rl.rig.hardware.actuator_settings import ModbusValve, ValveSettings
from airfoil_rl.rig.hardware.links import RtuLink, canonical_path
from airfoil_rl.rig.hardware.misreading import misreading
from airfoil_rl.rig.hardware.plugin_settings import Plugin
from airfoil_rl.rig.hardware.remedies import remedies
from airfoil_rl.rig.hardware.sensor_settings import SensorSettings
from airfoil_rl.rig.settings import Limits, RigSection
from airfoil_rl.task.channels import Channels, Signal
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.remedies import Remedies

if TYPE_CHECKING:
    from airfoil_rl.rig.interface import Rig
    from airfoil_rl.settings import Config


class HardwareSettings(RigSection):
    """Real sensors and a real valve, which may share a link."""

    kind: Literal["hardware"] = "hardware"
    calibration: Literal["none"] | Path = Field(union_mode="left_to_right")
    """The file that `calibrate` writes, or `none` to use readings with no zero subtracted."""
    zero_max_age_s: float = Field(7200, gt=0)
    """A run refuses to start with a zero older than this."""
    zero_max_drift_c: float = Field(3, gt=0)
    """A run stops if the sensors' temperature is further than this from that of the zero."""
    emulated: bool = False
    """Whether `emulate` stands behind the links; the data is then labelled simulated."""
    sensors: SensorSettings
    """The pressure sensors."""
    valve: ValveSettings
    """The analog output that commands the valve."""

    @property
    def tap_positions(self) -> tuple[float, ...]:
        return tuple(tap.x_over_c for tap in self.sensors.taps)

    def channels(self, limits: Limits) -> Channels:
        signals = tuple(map(Signal.tap, self.tap_positions))
        return Channels(signals=signals, actuators=(limits.valve(),))

    def open(self, config: "Config", seed: int) -> "Rig":
        from airfoil_rl.rig.hardware.rig import HardwareRig

        return HardwareRig(self, config.loop.rate_hz)

    @property
    def remedies(self) -> Remedies:
        return remedies(self.sensors, self.valve)

    def misreading(self, x_over_c: float | None, cp: float, flow: Flow) -> str:
        return misreading(self.sensors, x_over_c, cp, flow)

    def limits_problem(self, limits: Limits) -> tuple[str, str] | None:
        problem = self.volts_problem(limits.max_volts)
        return ("limits.max_volts", problem) if problem else None

    @property
    def has_pitot(self) -> bool:
        return self.sensors.pitot is not None

    @property
    def simulated(self) -> bool:
        return self.emulated

    @property
    def devices(self) -> tuple[str, ...]:
        names = (
            canonical_path(each.device or each.name) if isinstance(each, Plugin) else each.link.name
            for each in (self.valve, self.sensors)
        )
        return tuple(dict.fromkeys(names))

    @property
    def plugins(self) -> tuple[str, ...]:
        return tuple(each.name for each in (self.valve, self.sensors) if isinstance(each, Plugin))

    def volts_problem(self, max_volts: float) -> str | None:
        valve = self.valve
        if max_volts > valve.full_scale_volts:
            return f"the {valve.driver} output gives at most {valve.full_scale_volts:g} V"
        if isinstance(valve, ModbusValve):
            try:
                if valve.words(0) == valve.words(max_volts):
                    return f"{max_volts:g} V rounds to 0 V; check rig.valve.counts_per_volt"
            except OverflowError as error:
                return f"the valve's register cannot span 0 to {max_volts:g} V: {error}"
        return None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        positions = self.tap_positions
        if twice := [tap for tap in positions if positions.count(tap) > 1]:
            raise key_error("sensors.taps", f"the tap at x/c {twice[0]} is listed twice")
        one, other = (getattr(each, "link", None) for each in (self.sensors, self.valve))
        if one and other and one.name == other.name:
            if type(one) is not type(other):
                raise key_error("valve.link", f"{one.name} cannot carry two protocols")
            for key in ("baud", "parity", "stop_bits") if isinstance(one, RtuLink) else ():
                if getattr(one, key) != getattr(other, key):
                    raise key_error(f"valve.link.{key}", "differs from the sensors' on that port")
        return self
