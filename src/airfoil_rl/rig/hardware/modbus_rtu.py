"""Modbus exchanges over a serial line, each with one deadline and never another's reply."""

import time
from contextlib import suppress

from pymodbus.framer import FramerRTU
from pymodbus.pdu import DecodePDU

from airfoil_rl.config.links import RtuLink
from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.modbus_requests import (
    READ_HOLDING,
    READ_INPUT,
    REFUSED,
    WRITE_MANY,
    WRITE_ONE,
    Request,
    no_reply,
)
from airfoil_rl.rig.hardware.serial_port import SerialPort

RTU_OVERHEAD = 3


def find_rtu_reply(received: bytes, unit: int, request: Request) -> bytes | None:
    """The first sound answer to this request, among noise and answers to others."""
    shapes = ((request.reply_start, request.reply_size), (bytes([request.function | REFUSED]), 2))
    for at in (at for at, byte in enumerate(received) if byte == unit):
        for start, size in shapes:
            frame = received[at : at + size + RTU_OVERHEAD]
            if (
                len(frame) == size + RTU_OVERHEAD
                and frame.startswith(start, 1)
                and FramerRTU.check_CRC(frame[:-2], int.from_bytes(frame[-2:]))
            ):
                return frame[1:-2]
    return None


class RtuConnection:
    """RTU replies carry no number, but a device answers in order.

    So after a timeout it is asked for a count of registers that nothing else asks for.
    Once it has answered or refused that, no earlier reply can still be on its way.
    """

    def __init__(self, link: RtuLink) -> None:
        self._link = link
        self._port = SerialPort(link.serial, link.timeout_s, link.baud, link.parity, link.stop_bits)
        self._framer = FramerRTU(DecodePDU(is_server=False))
        self._quiet_at = 0.0
        self._units_behind: set[int] = set()
        self._spare_counts = list(range(1, 126))

    @property
    def speed_fix(self) -> str:
        fixes = []
        if self._link.baud < 115200:
            fixes.append("set the device and the link's `baud` to 115200")
        if self._port.latency_s > 0.001:
            fixes.append(
                f"write 1 to {self._port.latency_timer} (see drivers/udev/99-airfoil-rl.rules)"
            )
        return "; ".join(fixes) or "keep the RTU link for the valve alone"

    def wire_s(self, request: Request) -> float:
        return self._characters_s(request) + 2 * self._link.silence_s + self._port.latency_s

    def exchange(self, unit: int, request: Request, timeout_s: float) -> bytes:
        if request.function in (READ_HOLDING, READ_INPUT):
            with suppress(ValueError):
                self._spare_counts.remove(request.reply_start[1] // 2)
        if request.function == WRITE_ONE:  # Its echo has the value, so it proves itself.
            return self._ask(unit, request, timeout_s)
        if unit in self._units_behind:
            try:
                self._catch_up(unit, request, timeout_s)
            except DeviceError:
                if request.function == WRITE_MANY:  # It may be 0 V, and the device may hear it.
                    self._port.send(self._framer.encode(request.pdu, unit, 0))
                raise
        try:
            return self._ask(unit, request, timeout_s)
        except DeviceError:
            self._units_behind.add(unit)
            raise

    def close(self) -> None:
        self._port.close()

    def _characters_s(self, request: Request) -> float:
        return (len(request.pdu) + request.reply_size + 2 * RTU_OVERHEAD) * self._link.character_s

    def _catch_up(self, unit: int, request: Request, timeout_s: float) -> None:
        count = self._spare_counts.pop(0)
        self._spare_counts.insert(2, count)  # The next two such questions differ from this one.
        function = READ_HOLDING if request.function == WRITE_MANY else request.function
        self._ask(unit, Request.read(function, request.address, count), timeout_s)
        self._units_behind.remove(unit)

    def _ask(self, unit: int, request: Request, timeout_s: float) -> bytes:
        if (wait_s := self._quiet_at - time.monotonic()) > 0:
            time.sleep(wait_s)
        deadline = time.monotonic() + self._characters_s(request) + timeout_s
        self._port.send(self._framer.encode(request.pdu, unit, 0))
        received = b""
        while arrived := self._port.receive(deadline):
            self._quiet_at = time.monotonic() + self._link.silence_s
            received = received[-FramerRTU.MAX_SIZE :] + arrived
            if reply := find_rtu_reply(received, unit, request):
                return reply
        raise no_reply(timeout_s)
