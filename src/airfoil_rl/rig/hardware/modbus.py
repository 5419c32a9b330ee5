"""Sensors and valve outputs in the registers of any Modbus device."""

import math
from collections.abc import Iterable

from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.actuator_settings import ModbusValve
from airfoil_rl.rig.hardware.devices import NO_WATCHDOG, Finding, Sample, Sensors, Valve
from airfoil_rl.rig.hardware.links import RtuLink, TcpLink
from airfoil_rl.rig.hardware.modbus_requests import READ_HOLDING, READ_INPUT, Refusal, Request
from airfoil_rl.rig.hardware.modbus_rtu import RtuConnection
from airfoil_rl.rig.hardware.modbus_tcp import TcpConnection
from airfoil_rl.rig.hardware.register_values import RegisterJudge
from airfoil_rl.rig.hardware.sensor_settings import ModbusSensors

SHUT_TOLERANCE_VOLTS = 0.05
FORMAT_SAMPLES = 6


class Unit:
    """One Modbus device on a connection that others may share."""

    def __init__(self, connection: TcpConnection | RtuConnection, link: TcpLink | RtuLink) -> None:
        self.connection = connection
        self.place = f"{link.serial if isinstance(link, RtuLink) else link.name} (unit {link.unit})"
        self._link = link

    def ask(self, request: Request) -> tuple[int, ...]:
        reply = self.connection.exchange(self._link.unit, request, self._link.timeout_s)
        return request.words_in(reply)


def adjacent_blocks(addresses: Iterable[int], width: int) -> list[range]:
    """The fewest runs of registers that cover the values. A gap may not be readable."""
    blocks: list[range] = []
    for address in sorted(addresses):
        first = blocks.pop().start if blocks and blocks[-1].stop == address else address
        blocks.append(range(first, address + width))
    return blocks


class RegisterSensors(Sensors):
    def __init__(self, settings: ModbusSensors, unit: Unit) -> None:
        self.name = f"the Modbus sensors at {unit.place}"
        self._settings = settings
        self._unit = unit
        self._addresses = [channel.address for channel in settings.channels]
        blocks = adjacent_blocks(self._addresses, settings.width)
        function = READ_INPUT if settings.table == "input" else READ_HOLDING
        self._requests = [Request.read(function, block.start, len(block)) for block in blocks]
        registers = [address for block in blocks for address in block]
        starts = [registers.index(address) for address in self._addresses]
        self._slices = [slice(start, start + settings.width) for start in starts]
        self._judge = RegisterJudge(settings)
        if settings.range_pa:
            self.ranges_pa = [(-settings.range_pa, settings.range_pa)] * len(starts)

    def start(self) -> None:
        self.wire_s = sum(map(self._unit.connection.wire_s, self._requests))
        self.speed_fix = self._unit.connection.speed_fix

    def read(self) -> Sample:
        pressures, problems = [], []
        for address, words in zip(self._addresses, self._read_words(), strict=True):
            pa = self._settings.pressure_pa(words)
            if problem := self._judge.problem(pa, words):
                problems.append(f"register {address} {problem}")
            pressures.append(math.nan if problem else pa)
        return Sample(pressures, problem="; ".join(problems))

    def wrong_setting(self) -> str:
        """Misread words can pass for a pressure by chance, so this looks at several samples."""
        samples = [self._read_words() for _ in range(FORMAT_SAMPLES)]
        for address, words in zip(self._addresses, zip(*samples, strict=True), strict=True):
            if cause := self._judge.wrong_format(words):
                return f"register {address} {cause}"
        return ""

    def _read_words(self) -> list[list[int]]:
        words = [word for request in self._requests for word in self._unit.ask(request)]
        return [words[where] for where in self._slices]


class RegisterValve(Valve):
    def __init__(self, settings: ModbusValve, unit: Unit) -> None:
        self.name = f"the Modbus valve output at {unit.place}"
        self._settings = settings
        self._unit = unit

    def start(self) -> None:
        self.wire_s = self._unit.connection.wire_s(self._request(0))
        self.speed_fix = self._unit.connection.speed_fix

    def write(self, volts: float) -> None:
        self._unit.ask(self._request(volts))

    def reads_back_open(self) -> bool | None:
        settings = self._settings
        try:
            words = self._unit.ask(Request.read(READ_HOLDING, settings.address, settings.width))
        except Refusal:
            return None  # Some outputs cannot be read; the write's acknowledgement then stands.
        return not abs(settings.volts(words)) <= SHUT_TOLERANCE_VOLTS

    def inspect(self) -> list[Finding]:
        return [NO_WATCHDOG]

    def _request(self, volts: float) -> Request:
        settings = self._settings
        try:
            return Request.write(settings.address, settings.words(volts), settings.write_multiple)
        except OverflowError as error:
            raise DeviceError(str(error)) from error
