"""The register maps of emulated Modbus devices."""

import math
import struct
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from airfoil_rl.emulation.faults import Target
from airfoil_rl.emulation.tunnel import EmulatedTunnel
from airfoil_rl.rig.hardware import labjack
from airfoil_rl.rig.hardware.actuator_settings import LabJackValve, ModbusValve
from airfoil_rl.rig.hardware.modbus_requests import (
    READ_HOLDING,
    READ_INPUT,
    REFUSED,
    WRITE_MANY,
    WRITE_ONE,
)
from airfoil_rl.rig.hardware.registers import LIMITS
from airfoil_rl.rig.hardware.sensor_settings import ModbusSensors

ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE, DEVICE_FAILURE = 1, 2, 3, 4


class RegisterMap(ABC):
    target: Target
    unit: int
    functions: tuple[int, ...]
    registers: dict[int, int]

    @abstractmethod
    def read(self, addresses: range) -> list[int]: ...

    def write(self, addresses: range, words: Sequence[int]) -> None:
        self.registers.update(zip(addresses, words, strict=True))

    def idle(self) -> None:
        """Called many times a second, with or without traffic."""


class PressureRegisters(RegisterMap):
    target = "sensors"

    def __init__(self, settings: ModbusSensors, tunnel: EmulatedTunnel) -> None:
        self.unit = settings.link.unit
        self.functions = (READ_INPUT if settings.table == "input" else READ_HOLDING,)
        self.registers = {
            channel.address + word: 0
            for channel in settings.channels
            for word in range(settings.width)
        }
        self._settings = settings
        self._tunnel = tunnel

    def read(self, addresses: range) -> list[int]:
        settings, faults = self._settings, self._tunnel.faults
        low, high = LIMITS[settings.encoding]
        nan, railed = faults.strikes("nan", "sensors"), faults.strikes("railed", "sensors")
        for channel, pa in zip(settings.channels, self._tunnel.sample(), strict=False):
            value = settings.zero_counts + channel.sign * pa / settings.pa_per_count
            value = high if nan or railed else min(max(value, low), high)
            words = settings.encode(math.nan if nan and settings.encoding == "float32" else value)
            self.registers.update(enumerate(words, channel.address))
        return [self.registers[address] for address in addresses]


class OutputRegisters(RegisterMap):
    target = "valve"
    functions = (READ_HOLDING, WRITE_ONE, WRITE_MANY)

    def __init__(self, settings: ModbusValve, tunnel: EmulatedTunnel) -> None:
        self.unit = settings.link.unit
        self._settings = settings
        self._tunnel = tunnel
        self._output = range(settings.address, settings.address + settings.width)
        self.registers = dict.fromkeys(self._output, 0)

    def read(self, addresses: range) -> list[int]:
        self.registers.update(
            zip(self._output, self._settings.words(self._tunnel.volts), strict=True)
        )
        return [self.registers[address] for address in addresses]

    def write(self, addresses: range, words: Sequence[int]) -> None:
        super().write(addresses, words)
        if addresses.start in self._output:
            volts = self._settings.volts([self.registers[address] for address in self._output])
            self._tunnel.latch(min(volts, self._settings.full_scale_volts) if volts > 0 else 0.0)


class LabJackRegisters(OutputRegisters):
    """One DAC, the test register and the watchdog."""

    def __init__(self, settings: LabJackValve, tunnel: EmulatedTunnel) -> None:
        super().__init__(labjack.dac_register(settings), tunnel)
        self.flash_writes = 0
        self.registers |= dict.fromkeys(range(labjack.WATCHDOG_ENABLE, 61654), 0)
        self.registers |= dict(enumerate(divmod(labjack.TEST_VALUE, 2**16), labjack.TEST))
        self._dac = settings.dac
        self._fed_at = time.monotonic()

    def read(self, addresses: range) -> list[int]:
        self._feed_unless_strict()
        return super().read(addresses)

    def write(self, addresses: range, words: Sequence[int]) -> None:
        self._feed_unless_strict()
        super().write(addresses, words)
        if addresses.start == labjack.WATCHDOG_STRICT_CLEAR:
            if self._value(addresses.start) == self._value(labjack.WATCHDOG_STRICT_KEY):
                self._fed_at = time.monotonic()
        elif addresses.start >= labjack.WATCHDOG_ENABLE:
            self.flash_writes += 1

    def idle(self) -> None:
        expired = time.monotonic() - self._fed_at > self._value(labjack.WATCHDOG_TIMEOUT_S)
        enables = (labjack.WATCHDOG_ENABLE, labjack.WATCHDOG_DAC_ENABLE[self._dac])
        if expired and all(map(self._value, enables)):
            self._fed_at = time.monotonic()
            safe = self._value(labjack.WATCHDOG_DAC_VOLTS[self._dac])
            self._tunnel.latch(self._settings.volts(divmod(safe, 2**16)))

    def _value(self, address: int) -> int:
        return self.registers[address] << 16 | self.registers[address + 1]

    def _feed_unless_strict(self) -> None:
        if not self._value(labjack.WATCHDOG_STRICT_ENABLE):
            self._fed_at = time.monotonic()


class ModbusUnits:
    """Everything that answers on one link."""

    def __init__(self, maps: Sequence[RegisterMap], tunnel: EmulatedTunnel) -> None:
        self.maps = maps
        self.faults = tunnel.faults

    def answer(self, unit: int, pdu: bytes) -> tuple[bytes, Target] | None:
        """The reply to a request, and which device gave it; None if all keep silent."""
        if not pdu or not (maps := [each for each in self.maps if each.unit == unit]):
            return None
        function = pdu[0]
        first = int.from_bytes(pdu[1:3])
        count = 1 if function == WRITE_ONE else int.from_bytes(pdu[3:5])
        addresses = range(first, first + count)
        able = [each for each in maps if function in each.functions]
        owner = next((each for each in able if first in each.registers), (able or maps)[0])
        if self.faults.strikes("silence", owner.target):
            return None
        if refusal := self._refusal(owner, pdu, addresses):
            return bytes((function | REFUSED, refusal)), owner.target
        if function in (READ_HOLDING, READ_INPUT):
            words = owner.read(addresses)
            return struct.pack(f">BB{count}H", function, 2 * count, *words), owner.target
        owner.write(addresses, struct.unpack(f">{count}H", pdu[-2 * count :]))
        return pdu[:5], owner.target

    def _refusal(self, owner: RegisterMap, pdu: bytes, addresses: range) -> int:
        if pdu[0] not in owner.functions:
            return ILLEGAL_FUNCTION
        size = 6 + 2 * len(addresses) if pdu[0] == WRITE_MANY else 5
        if len(pdu) != size or not 1 <= len(addresses) <= 125:
            return ILLEGAL_VALUE
        if any(address not in owner.registers for address in addresses):
            return ILLEGAL_ADDRESS
        return DEVICE_FAILURE if self.faults.strikes("error", owner.target) else 0
