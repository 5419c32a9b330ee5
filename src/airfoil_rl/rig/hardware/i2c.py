"""I2C transfers, and the Linux bus that can carry them."""

import errno
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.devices import NO_WATCHDOG
from airfoil_rl.rig.hardware.links import BusLink

if sys.platform == "linux":
    import fcntl

    import smbus2

FAST_HZ = 400_000
ADAPTERS_FOLDER = Path("/sys/bus/i2c/devices")
I2C_TIMEOUT = 0x0702
TIMEOUT_CENTISECONDS = 2
HINTS = {
    errno.ENOENT: "no such bus; on a Raspberry Pi, run: sudo raspi-config nonint do_i2c 0",
    errno.EACCES: "permission denied; join the i2c group, then log in again",
}


class Transfer(NamedTuple):
    """One START, address, data and STOP. A repeated START would break an MS4515DO."""

    address: int
    write: bytes = b""
    read_size: int = 0


class Bus(ABC):
    place: str
    clock_hz = FAST_HZ
    speed_fix = ""
    watchdog = NO_WATCHDOG
    """What becomes of a DAC on this bus when commands stop."""

    @abstractmethod
    def run(self, transfers: Sequence[Transfer]) -> list[bytes | None]:
        """The bytes that each transfer read, in order; None for one that failed."""

    @abstractmethod
    def close(self) -> None: ...

    def wire_s(self, transfers: Sequence[Transfer]) -> float:
        bits = sum(2 + 9 * (1 + len(each.write) + each.read_size) for each in transfers)
        return bits / self.clock_hz


class LinuxBus(Bus):
    def __init__(self, link: BusLink) -> None:
        self.place = link.name
        self._number = link.bus
        self._bus: smbus2.SMBus | None = None
        clock = ADAPTERS_FOLDER / f"i2c-{link.bus}/of_node/clock-frequency"
        self.clock_hz = int.from_bytes(clock.read_bytes()) if clock.exists() else 100_000
        if self.clock_hz < FAST_HZ:
            self.speed_fix = (
                f"raise the I2C clock from {self.clock_hz // 1000} kHz (on a Raspberry Pi, put "
                f"dtparam=i2c_arm_baudrate={FAST_HZ} in /boot/firmware/config.txt and reboot)"
            )

    def run(self, transfers: Sequence[Transfer]) -> list[bytes | None]:
        bus = self._bus or self._open()
        results: list[bytes | None] = []
        for address, write, read_size in transfers:
            if read_size:
                message = smbus2.i2c_msg.read(address, read_size)
            else:
                message = smbus2.i2c_msg.write(address, write)
            try:
                bus.i2c_rdwr(message)
                results.append(bytes(message) if read_size else b"")
            except TimeoutError as error:  # The rest would each take as long to fail.
                raise DeviceError("the bus is hung; check SDA and SCL for a short") from error
            except OSError:
                results.append(None)
        return results

    def close(self) -> None:
        if self._bus:
            self._bus.close()
        self._bus = None

    def _open(self) -> "smbus2.SMBus":
        if sys.platform != "linux":
            raise DeviceError("`bus` needs Linux; on this computer, use a `bridge`")
        try:
            self._bus = smbus2.SMBus(self._number)
        except OSError as error:
            raise DeviceError(HINTS.get(error.errno or 0, str(error))) from error
        if self._bus.fd is not None:
            with suppress(OSError):  # By default a hung transfer blocks for a second.
                fcntl.ioctl(self._bus.fd, I2C_TIMEOUT, TIMEOUT_CENTISECONDS)
        return self._bus
