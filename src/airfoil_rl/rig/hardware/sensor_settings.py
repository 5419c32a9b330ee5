"""Settings of the pressure sensors."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from airfoil_rl.config.section import ChordPosition, Section, key_error
from airfoil_rl.rig.hardware.links import I2cLink, ModbusLink
from airfoil_rl.rig.hardware.part_numbers import Part, PartNumber, parse_part
from airfoil_rl.rig.hardware.plugin_settings import Plugin
from airfoil_rl.rig.hardware.registers import RegisterAddress, RegisterFormat

MAX_TAPS = 32


class Channel(Section):
    """One pressure sensor."""

    sign: Literal[1, -1] = 1
    """-1 if its tubes are the other way round, so that suction reads positive."""


class Tap(Channel):
    """A sensor on a tap of the wing."""

    x_over_c: ChordPosition
    """The tap's chord position."""


class RegisterChannel(Channel):
    """A pressure in Modbus registers."""

    address: RegisterAddress
    """Its first register, counting from 0."""


class RegisterTap(RegisterChannel, Tap):
    """A tap's pressure in Modbus registers."""


class ChipChannel(Channel):
    """One MS4515DO or MS4525DO."""

    mux_channel: int | None = Field(None, ge=0, le=7)
    """Its channel on the TCA9548A; none if it is directly on the bus."""
    part: PartNumber | None = None
    """Its part number, if that differs from the section's."""


class ChipTap(ChipChannel, Tap):
    """The MS4515DO or MS4525DO on a tap."""


class ModbusSensors(RegisterFormat):
    """Pressures in the registers of any Modbus device."""

    driver: Literal["modbus"]
    link: ModbusLink
    """`host` for Modbus TCP, or `serial` for RTU."""
    table: Literal["input", "holding"] = "input"
    """Input registers (function 4) or holding registers (function 3)."""
    pa_per_count: float = Field(1, gt=0, le=1e6)
    """Pascals per unit of the value read."""
    zero_counts: float = Field(0, ge=-(2**31), le=2**32)
    """The value that means 0 Pa."""
    range_pa: float | None = Field(None, gt=0, le=1e7)
    """The sensors' range, either side of zero; a sample at or beyond it is bad."""
    taps: tuple[RegisterTap, ...] = Field(min_length=1, max_length=MAX_TAPS)
    """One entry per tap."""
    pitot: RegisterChannel | None = None
    """A sensor on a pitot-static tube, which gives q."""

    @property
    def channels(self) -> Sequence[RegisterChannel]:
        return (*self.taps, self.pitot) if self.pitot else self.taps

    def pressure_pa(self, words: Sequence[int]) -> float:
        return (self.decode(words) - self.zero_counts) * self.pa_per_count

    @model_validator(mode="after")
    def _apart(self) -> Self:
        addresses = sorted(channel.address for channel in self.channels)
        for first, following in pairwise([*addresses, 65536]):
            if first + self.width > following:
                raise key_error(
                    "taps",
                    f"the {self.encoding} at register {first} overlaps the next value, "
                    "or the end of the table",
                )
        return self


class ChipSensors(Section):
    """MS4515DO or MS4525DO sensors on I2C, directly or behind a TCA9548A."""

    driver: Literal["ms4515do"]
    link: I2cLink
    """`bus` for Linux I2C, or `bridge` for a Pico."""
    part: PartNumber
    """The full part number, which gives the address, output type and range."""
    mux_address: int = Field(0x70, ge=0x70, le=0x77)
    """The TCA9548A's I2C address."""
    read_twice: bool = True
    """Frames have no checksum, so read each twice and reject a pair that disagrees."""
    taps: tuple[ChipTap, ...] = Field(min_length=1, max_length=MAX_TAPS)
    """One entry per tap."""
    pitot: ChipChannel | None = None
    """A sensor on a pitot-static tube, which gives q."""

    @property
    def channels(self) -> Sequence[ChipChannel]:
        return (*self.taps, self.pitot) if self.pitot else self.taps

    def part_of(self, channel: ChipChannel) -> Part:
        return parse_part(channel.part or self.part)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        for one, other in combinations(self.channels, 2):
            address = self.part_of(one).address
            switched_apart = len({one.mux_channel, other.mux_channel} - {None}) == 2
            if address == self.part_of(other).address and not switched_apart:
                raise key_error(
                    "taps",
                    f"two sensors would answer at address {address:#04x}; "
                    "give each its own mux_channel",
                )
        return self


class PluginSensors(Plugin):
    """Sensors with a lab's own driver."""

    taps: tuple[Tap, ...] = Field(min_length=1, max_length=MAX_TAPS)
    """One entry per tap, in the order that the driver reads them."""
    pitot: Channel | None = None
    """A sensor on a pitot-static tube, which the driver reads last."""

    @property
    def channels(self) -> Sequence[Channel]:
        return (*self.taps, self.pitot) if self.pitot else self.taps


SensorSettings = Annotated[
    ModbusSensors | ChipSensors | PluginSensors, Field(discriminator="driver")
]
