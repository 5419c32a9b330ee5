"""A Modbus request, and what counts as its reply on any link.

On the links, pymodbus builds and checks the frames. Its clients are not used: they can wait twice
their timeout, and over RTU they take a late reply for the next one.
"""

import logging
import struct
from typing import NamedTuple, Self

from airfoil_rl.errors import DeviceError

READ_HOLDING, READ_INPUT, WRITE_ONE, WRITE_MANY = 3, 4, 6, 16
REFUSED = 0x80
REFUSALS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure"}
# These say nothing about the register: the device is busy, or a gateway answers in its place.
EXCUSES = {
    5: "the device is busy",
    6: "the device is busy",
    10: "the gateway has no path to this unit",
    11: "the gateway gets no answer from this unit",
}
ONLY_AN_ECHO = "the link echoes the request, but no device answers"

# Else it prints each damaged frame, which the loop counts and reports in its own words.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class Refusal(DeviceError):
    """An exception reply, which only a device that is there can give."""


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
            if reply[1] in EXCUSES:
                raise DeviceError(EXCUSES[reply[1]])
            raise Refusal(
                f"function {self.function} at register {self.address} was refused "
                f"({REFUSALS.get(reply[1], f'exception {reply[1]}')})"
            )
        if len(reply) != self.reply_size or not reply.startswith(self.reply_start):
            mismatch = f"the reply {reply[:8].hex(' ')} does not match the request"
            raise DeviceError(ONLY_AN_ECHO if reply == self.pdu else mismatch)
        registers = reply[len(self.reply_start) :]
        return struct.unpack(f">{len(registers) // 2}H", registers)


def no_reply(timeout_s: float) -> DeviceError:
    return DeviceError(f"no valid reply within {timeout_s * 1000:g} ms")
