"""How a number lies in Modbus registers."""

import struct
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from airfoil_rl.config.section import Section

Encoding = Literal["float32", "int16", "uint16", "int32", "uint32"]
RegisterAddress = Annotated[int, Field(ge=0, le=65535)]
FORMATS = {"float32": ">f", "int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I"}
LIMITS = {
    "float32": (-3.4e38, 3.4e38),
    "int16": (-(2**15), 2**15 - 1),
    "uint16": (0, 2**16 - 1),
    "int32": (-(2**31), 2**31 - 1),
    "uint32": (0, 2**32 - 1),
}


class RegisterFormat(Section):
    encoding: Encoding
    """The type of each value; the 32-bit ones take two registers."""
    word_order: Literal["high_first", "low_first"] = "high_first"
    """Which half of a 32-bit value is in the first register."""

    @property
    def width(self) -> int:
        return struct.calcsize(FORMATS[self.encoding]) // 2

    @property
    def layout_keys(self) -> str:
        return "word_order, " * (self.width > 1) + "encoding"

    @property
    def other_word_order(self) -> str:
        return "low_first" if self.word_order == "high_first" else "high_first"

    def encode(self, value: float) -> list[int]:
        """Raises OverflowError for a value that does not fit."""
        try:
            packed = struct.pack(
                FORMATS[self.encoding], value if self.encoding == "float32" else round(value)
            )
        except struct.error as error:
            raise OverflowError(f"{value:g} does not fit in {self.encoding}") from error
        return self._ordered(struct.unpack(f">{len(packed) // 2}H", packed))

    def decode(self, words: Sequence[int]) -> float:
        return self.decode_all(words)[0]

    def decode_all(self, words: Sequence[int]) -> list[float]:
        """Of values that follow one another. Reversing the words reverses the values too."""
        packed = struct.pack(f">{len(words)}H", *self._ordered(words))
        values = [float(each) for (each,) in struct.iter_unpack(FORMATS[self.encoding], packed)]
        return values if self.word_order == "high_first" else values[::-1]

    def _ordered(self, words: Sequence[int]) -> list[int]:
        return list(words if self.word_order == "high_first" else reversed(words))
