"""Modbus exchanges over TCP and RTU, each with one deadline and never another's reply.

pymodbus builds and checks the frames. Its clients are not used: they can wait twice their
timeout, and over RTU they take a late reply for the next one.
"""

import logging
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import NamedTuple, Self

from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from airfoil_rl.config.links import RtuLink, TcpLink
from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.serial_port import SerialPort

READ_HOLDING, READ_INPUT, WRITE_ONE, WRITE_MANY = 3, 4, 6, 16
REFUSED = 0x80
REFUSALS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure"}
RTU_OVERHEAD = 3
MOST_UNANSWERED = 3
LINGER = struct.Struct("HH" if sys.platform == "win32" else "ii")

# Else it prints each damaged frame, which the loop counts and reports in its own words.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class Request(NamedTuple):
    pdu: bytes
    reply_start: bytes
    reply_size: int

    @classmethod
    def read(cls, function: int, address: int, count: int) -> Self:
        pdu = struct.pack(">BHH", function, address, count)
        return cls(pdu, bytes((function, 2 * count)), 2 + 2 * count)

    @classmethod
    def write(cls, address: int, words: list[int], multiple: bool = False) -> Self:
        count = len(words)
        if count == 1 and not multiple:
            pdu = struct.pack(">BHH", WRITE_ONE, address, *words)
        else:
            pdu = struct.pack(f">BHHB{count}H", WRITE_MANY, address, count, 2 * count, *words)
        return cls(pdu, pdu[:5], 5)

    @property
    def function(self) -> int:
        return self.pdu[0]

    @property
    def address(self) -> int:
        return int.from_bytes(self.pdu[1:3])

    def words_in(self, reply: bytes) -> tuple[int, ...]:
        """The registers in the reply to a read; none for a write."""
        if len(reply) == 2 and reply[0] == self.function | REFUSED:
            raise DeviceError(
                f"function {self.function} at register {self.address} was refused "
                f"({REFUSALS.get(reply[1], f'exception {reply[1]}')})"
            )
        if len(reply) != self.reply_size or not reply.startswith(self.reply_start):
            raise DeviceError(f"the reply {reply[:8].hex(' ')} does not match the request")
        registers = reply[len(self.reply_start) :]
        return struct.unpack(f">{len(registers) // 2}H", registers)


def no_reply(timeout_s: float) -> DeviceError:
    return DeviceError(f"no valid reply within {timeout_s * 1000:g} ms")


class TcpConnection:
    """Replies are matched by transaction number."""

    speed_fix = ""

    def __init__(self, link: TcpLink) -> None:
        self._link = link
        self._framer = FramerSocket(DecodePDU(is_server=False))
        self._hosts: list[str] = []
        self._socket: socket.socket | None = None
        self._received = b""
        self._transaction = 0
        self._unanswered = 0

    def wire_s(self, request: Request) -> float:
        return 0

    def exchange(self, unit: int, request: Request, timeout_s: float) -> bytes:
        self._transaction = self._framer.next_transaction_id(self._transaction)
        deadline = time.monotonic() + timeout_s
        try:
            connection = self._socket or self._connect(timeout_s)
            connection.settimeout(timeout_s)
            connection.sendall(self._framer.encode(request.pdu, unit, self._transaction))
            return self._reply(connection, deadline)
        except TimeoutError:
            # One connection keeps commands in order, but 0 V must not queue behind many.
            self._unanswered += 1
            if self._received or self._unanswered >= MOST_UNANSWERED:
                self._drop()
            raise no_reply(timeout_s) from None
        except (OSError, UnicodeError) as error:
            self._drop()
            raise DeviceError(getattr(error, "strerror", None) or str(error)) from error

    def close(self) -> None:
        if self._socket and not self._unanswered:
            with suppress(OSError):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, LINGER.pack(0, 0))
        self._drop()

    def _connect(self, timeout_s: float) -> socket.socket:
        if not self._hosts:  # A look-up can block, so only the first connection makes one.
            found = socket.getaddrinfo(self._link.host, self._link.port, type=socket.SOCK_STREAM)
            self._hosts = [str(entry[4][0]) for entry in sorted(found, key=lambda each: each[0])]
        try:
            self._socket = socket.create_connection((self._hosts[0], self._link.port), timeout_s)
        except OSError:
            self._hosts.append(self._hosts.pop(0))
            raise
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # If this process is killed, the kernel must not deliver its last command later.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, LINGER.pack(1, 0))
        return self._socket

    def _reply(self, connection: socket.socket, deadline: float) -> bytes:
        while (left_s := deadline - time.monotonic()) > 0:
            connection.settimeout(left_s)
            if not (arrived := connection.recv(4096)):
                raise ConnectionError("the device closed the connection")
            self._received += arrived
            while (frame := self._framer.decode(self._received))[0]:
                size, _, transaction, pdu = frame
                self._received = self._received[size:]
                if transaction == self._transaction:
                    self._unanswered = 0
                    return pdu
        raise TimeoutError

    def _drop(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._received, self._unanswered = None, b"", 0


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
