"""The cables and buses through which devices are reached."""

import os
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from airfoil_rl.config.section import Section


def canonical_path(port: str) -> str:
    """The same name for every symlink to a port. Windows' COM3 is no path."""
    if "/" in port:
        return os.path.realpath(port)
    return port.upper() if port.lower().startswith("com") else port


class TimedLink(Section):
    timeout_s: float = Field(0.03, ge=0.001, le=1)
    """Longest wait for a reply. Keep it under a quarter of `limits.stall_s`."""


class TcpLink(TimedLink):
    """Modbus TCP."""

    host: str = Field(min_length=1, max_length=253)
    """The device's address or host name."""
    port: int = Field(502, ge=1, le=65535)
    """Its TCP port."""
    unit: int = Field(1, ge=0, le=255)
    """Its Modbus unit number."""

    @property
    def name(self) -> str:
        host = self.host.lower()
        with suppress(ValueError):
            host = str(ip_address(host))
        return f"{'127.0.0.1' if host == 'localhost' else host}:{self.port}"


class RtuLink(TimedLink):
    """Modbus RTU on a serial port."""

    serial: str = Field(min_length=1)
    """The port, such as /dev/ttyUSB0 or COM3."""
    baud: int = Field(115200, ge=1200, le=4_000_000)
    """Baud rate; it must match the device's."""
    parity: Literal["N", "E", "O"] = "N"
    """None, even or odd."""
    stop_bits: int = Field(1, ge=1, le=2)
    """Stop bits."""
    unit: int = Field(1, ge=1, le=247)
    """The device's Modbus address."""

    @property
    def name(self) -> str:
        return canonical_path(self.serial)

    @property
    def character_s(self) -> float:
        return (9 + (self.parity != "N") + self.stop_bits) / self.baud

    @property
    def silence_s(self) -> float:
        """The gap that ends a frame."""
        return max(3.5 * self.character_s, 0.00175)


class BusLink(Section):
    """An I2C bus of this Linux computer."""

    bus: int = Field(ge=0, le=255)
    """The N of /dev/i2c-N; 1 on a Raspberry Pi's header."""

    @property
    def name(self) -> str:
        return f"/dev/i2c-{self.bus}"


class BridgeLink(TimedLink):
    """The I2C bus of a Pico that runs the bridge firmware."""

    bridge: str = Field(min_length=1)
    """The Pico's serial port, such as /dev/ttyACM0 or COM3."""

    @property
    def name(self) -> str:
        return canonical_path(self.bridge)


def _told_by_key(*keys: str) -> Discriminator:
    """Picks the member of a union by the one key that only it has."""

    def tag(given: Any) -> str | None:
        present = vars(given) if isinstance(given, Section) else given
        found = [key for key in keys if isinstance(present, dict) and key in present]
        return f"{found[0]} link" if len(found) == 1 else None

    return Discriminator(
        tag,
        custom_error_type="link",
        custom_error_message=f"a link needs exactly one of the keys {' and '.join(keys)}",
    )


ModbusLink = Annotated[
    Annotated[TcpLink, Tag("host link")] | Annotated[RtuLink, Tag("serial link")],
    _told_by_key("host", "serial"),
]
I2cLink = Annotated[
    Annotated[BusLink, Tag("bus link")] | Annotated[BridgeLink, Tag("bridge link")],
    _told_by_key("bus", "bridge"),
]
