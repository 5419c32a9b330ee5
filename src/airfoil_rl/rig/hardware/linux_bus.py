"""An I2C bus of this Linux computer."""

import errno
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.i2c import FAST_HZ, Bus, Transfer
from airfoil_rl.rig.hardware.links import BusLink

if sys.platform == "linux":
    import fcntl

    import smbus2

ADAPTERS_FOLDER = Path("/sys/bus/i2c/devices")
I2C_TIMEOUT = 0x0702
TIMEOUT_CENTISECONDS = 2
HINTS = {
    errno.ENOENT: "no such bus; on a Raspberry Pi, run: sudo raspi-config nonint do_i2c 0",
    errno.EACCES: "permission denied; join the i2c group, then log in again",
}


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
