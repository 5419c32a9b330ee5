"""Models of the I2C chips, from their data sheets, and the bus that joins them."""

import errno
import math
import time

from airfoil_rl.emulation.faults import Target
from airfoil_rl.emulation.tunnel import EmulatedTunnel
from airfoil_rl.rig.hardware.actuator_settings import Gp8403Valve, Mcp4725Valve
from airfoil_rl.rig.hardware.part_numbers import Part
from airfoil_rl.rig.hardware.sensor_settings import ChipSensors

CONVERSION_S = 0.0005
SWEEP_S = 0.002
ROOM_TEMPERATURE_COUNT = 737


def nack() -> OSError:
    return OSError(errno.EIO, "no acknowledgement")


class Chip:
    target: Target = "sensors"

    def read(self, size: int) -> bytes:
        raise nack()

    def write(self, data: bytes) -> None:
        raise nack()


class Tca9548a(Chip):
    enabled = 0

    def read(self, size: int) -> bytes:
        return bytes([self.enabled]) * size

    def write(self, data: bytes) -> None:
        self.enabled = data[-1]


class Sweep:
    """One sample of the tunnel, shared by chips that are read one after another."""

    def __init__(self, tunnel: EmulatedTunnel) -> None:
        self.tunnel = tunnel
        self._taken_at = -math.inf
        self._unread: dict[int, float] = {}

    def pressure_pa(self, index: int) -> float:
        if index not in self._unread or time.monotonic() - self._taken_at > SWEEP_S:
            self._unread = dict(enumerate(self.tunnel.sample()))
            self._taken_at = time.monotonic()
        return self._unread.pop(index)


class Ms4515do(Chip):
    """Converts freely. It has no registers, so it refuses any write."""

    def __init__(self, part: Part, sign: int, sweep: Sweep, index: int) -> None:
        self._part, self._sign, self._sweep, self._index = part, sign, sweep, index
        self._converted_at = -math.inf
        self._count = 8192

    def read(self, size: int) -> bytes:
        faults, part = self._sweep.tunnel.faults, self._part
        if faults.strikes("railed", "sensors"):
            return b"\x3f\xff\xff\xe0"[:size]
        status = 2
        due = time.monotonic() - self._converted_at >= CONVERSION_S
        if due and not faults.strikes("stale", "sensors"):
            pa = self._sign * self._sweep.pressure_pa(self._index)
            share = (pa - part.low_pa) / (part.high_pa - part.low_pa)
            count = round(16383 * (part.margin + share * (1 - 2 * part.margin)))
            status, self._count = 0, min(max(count, 0), 16383)
            self._converted_at = time.monotonic()
        if faults.strikes("nan", "sensors"):
            status = 3
        undefined_bits = 0b10101
        word = status << 30 | self._count << 16 | ROOM_TEMPERATURE_COUNT << 5 | undefined_bits
        return word.to_bytes(4)[:size]


class Mcp4725(Chip):
    """As it leaves the factory, it powers up at half its supply."""

    target = "valve"

    def __init__(self, settings: Mcp4725Valve, tunnel: EmulatedTunnel) -> None:
        self.stored_code = 2048
        self.eeprom_writes = 0
        self._supply_volts = settings.supply_volts
        self._tunnel = tunnel
        self._busy_until = 0.0
        self.power_up()

    def power_up(self) -> None:
        self._set(self.stored_code)

    def read(self, size: int) -> bytes:
        code = min(round(self._tunnel.volts / self._supply_volts * 4096), 4095)
        ready = b"\xc0" if time.monotonic() >= self._busy_until else b"\x40"
        return (ready + (code << 4).to_bytes(2) + self.stored_code.to_bytes(2))[:size]

    def write(self, data: bytes) -> None:
        if time.monotonic() < self._busy_until:
            return
        if data[0] >> 6 == 0 and len(data) == 2:
            powered_down = data[0] & 0x30
            self._set(0 if powered_down else int.from_bytes(data))
        elif data[0] >> 6 == 1 and len(data) == 3:
            code = int.from_bytes(data[1:]) >> 4
            self._set(code)
            if data[0] & 0x20:
                self.stored_code = code
                self.eeprom_writes += 1
                self._busy_until = time.monotonic() + 0.025

    def _set(self, code: int) -> None:
        self._tunnel.latch(self._supply_volts * code / 4096)


class Gp8403(Chip):
    """Its range at power-up is not documented; this takes the worse case."""

    target = "valve"

    def __init__(self, settings: Gp8403Valve, tunnel: EmulatedTunnel) -> None:
        self.range_volts = 10
        self._register = 2 + 2 * settings.channel
        self._tunnel = tunnel

    def write(self, data: bytes) -> None:
        if data[0] == 1:
            self.range_volts = 10 if data[1] == 0x11 else 5
        elif data[0] == self._register:
            self._tunnel.latch(self.range_volts * (int.from_bytes(data[1:3], "little") >> 4) / 4095)


class ModelledBus:
    """The chips that some settings describe, behind the methods of MicroPython's I2C."""

    def __init__(
        self, tunnel: EmulatedTunnel, *devices: ChipSensors | Mcp4725Valve | Gp8403Valve
    ) -> None:
        self.faults = tunnel.faults
        self.last_target: Target = "sensors"
        self.mux = Tca9548a()
        self.chips: dict[tuple[int, int | None], Chip] = {}
        """By address and mux channel."""
        for device in devices:
            if isinstance(device, ChipSensors):
                self._add_sensors(device, Sweep(tunnel))
            elif isinstance(device, Mcp4725Valve):
                self.chips[device.address, None] = Mcp4725(device, tunnel)
            else:
                self.chips[device.address, None] = Gp8403(device, tunnel)

    def readfrom(self, address: int, size: int) -> bytes:
        return self._chip_at(address).read(size)

    def writeto(self, address: int, data: bytes) -> int:
        self._chip_at(address).write(bytes(data))
        return len(data)

    def _add_sensors(self, settings: ChipSensors, sweep: Sweep) -> None:
        for index, channel in enumerate(settings.channels):
            part = settings.part_of(channel)
            chip = Ms4515do(part, channel.sign, sweep, index)
            self.chips[part.address, channel.mux_channel] = chip
            if channel.mux_channel is not None:
                self.chips[settings.mux_address, None] = self.mux

    def _chip_at(self, address: int) -> Chip:
        channels = (None, *(each for each in range(8) if self.mux.enabled >> each & 1))
        found = [self.chips[address, each] for each in channels if (address, each) in self.chips]
        if len(found) != 1:
            raise nack()
        self.last_target = target = found[0].target
        if self.faults.strikes("error", target) or self.faults.active("silence", target):
            raise nack()
        return found[0]
