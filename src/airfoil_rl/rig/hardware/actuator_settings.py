"""Settings of the analog output that commands the valve."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from airfoil_rl.config.section import Section
from airfoil_rl.rig.hardware.links import I2cLink, ModbusLink, TcpLink
from airfoil_rl.rig.hardware.plugin_settings import Plugin
from airfoil_rl.rig.hardware.registers import RegisterAddress, RegisterFormat


class Output(Section):
    @property
    def full_scale_volts(self) -> float:
        """The most that it can give."""
        return 10


class ModbusValve(RegisterFormat, Output):
    """A holding register of any Modbus analog output."""

    driver: Literal["modbus"]
    link: ModbusLink
    """`host` for Modbus TCP, or `serial` for RTU."""
    address: RegisterAddress
    """The register, counting from 0."""
    counts_per_volt: float = Field(gt=0, le=1e9)
    """The value that adds 1 V: 1000 for millivolts, 1 for volts."""
    zero_counts: float = Field(0, ge=-(2**31), le=2**32)
    """The value that means 0 V, such as 4000 for a 4-20 mA output in microamps."""
    write_multiple: bool = False
    """Write a 16-bit value with function 16, for a device that lacks function 6."""

    def words(self, volts: float) -> list[int]:
        return self.encode(self.zero_counts + volts * self.counts_per_volt)

    def volts(self, words: Sequence[int]) -> float:
        return (self.decode(words) - self.zero_counts) / self.counts_per_volt


class LabJackValve(Output):
    """A DAC of a LabJack T4 or T7, with its watchdog armed in strict mode."""

    driver: Literal["labjack"]
    link: TcpLink
    """The LabJack's network address."""
    dac: int = Field(0, ge=0, le=1)
    """DAC0 or DAC1."""
    watchdog_s: int = Field(1, ge=1, le=10)
    """Whole seconds without a command after which the LabJack itself sets 0 V."""

    @property
    def full_scale_volts(self) -> float:
        return 5


class Mcp4725Valve(Output):
    """An MCP4725 DAC on I2C."""

    driver: Literal["mcp4725"]
    link: I2cLink
    """`bus` for Linux I2C, or `bridge` for a Pico."""
    address: int = Field(0x60, ge=0x60, le=0x67)
    """Its I2C address."""
    supply_volts: float = Field(ge=2.7, le=5.5)
    """Its supply, which is also its full scale."""

    @property
    def full_scale_volts(self) -> float:
        return self.supply_volts


class Gp8403Valve(Output):
    """A channel of a GP8403 DAC on I2C."""

    driver: Literal["gp8403"]
    link: I2cLink
    """`bus` for Linux I2C, or `bridge` for a Pico."""
    address: int = Field(0x58, ge=0x58, le=0x5F)
    """Its I2C address."""
    channel: int = Field(0, ge=0, le=1)
    """Output 0 or 1."""
    range_volts: Literal[5, 10] = 5
    """The output range to select, for both channels."""

    @property
    def full_scale_volts(self) -> float:
        return self.range_volts


class PluginValve(Plugin, Output):
    """An output with a lab's own driver."""


ValveSettings = Annotated[
    ModbusValve | LabJackValve | Mcp4725Valve | Gp8403Valve | PluginValve,
    Field(discriminator="driver"),
]
