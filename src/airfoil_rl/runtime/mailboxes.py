"""One-way channels in shared memory. Nobody waits or locks, so a killed peer hangs no one.

Some processors reorder memory writes, so everything carries a CRC: copy, then verify.
"""

import pickle
import struct
import zlib
from typing import Any

import numpy as np

from airfoil_rl.errors import AirfoilError
from airfoil_rl.task.rows import Rows

COUNTERS_BYTES = 64


class Slot:
    """Holds the newest message from one writer."""

    _HEADER = struct.Struct("<QQI")

    def __init__(self, memory: memoryview) -> None:
        self._header, self._body = memory[:COUNTERS_BYTES], memory[COUNTERS_BYTES:]
        self.sequence = 0
        """Counts messages: the last put by this end, or the last taken by it."""

    def put(self, message: Any) -> None:
        payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        if len(payload) > len(self._body):
            raise AirfoilError(
                f"A controller or policy of {len(payload) >> 20} MiB is too large for the loop, "
                f"which takes up to {len(self._body) >> 20} MiB"
            )
        self.sequence += 1
        self._body[: len(payload)] = payload
        crc = zlib.crc32(payload, self.sequence)
        self._header[: self._HEADER.size] = self._HEADER.pack(self.sequence, len(payload), crc)

    def take(self) -> Any:
        """The message, if it is new and whole; else None."""
        sequence, size, crc = self._HEADER.unpack_from(self._header)
        if sequence == self.sequence:
            return None
        payload = bytes(self._body[:size])
        if zlib.crc32(payload, sequence) != crc:
            return None
        self.sequence = sequence
        return pickle.loads(payload)


class Ring:
    """Carries every row from one writer to one reader, in order."""

    def __init__(self, memory: memoryview, dtype: np.dtype[np.void], reader: str) -> None:
        self._counts = memory[:COUNTERS_BYTES].cast("q")
        self._cells = memory[COUNTERS_BYTES:]
        self._dtype = dtype
        self._cell_bytes = dtype.itemsize + 4
        self._capacity = len(self._cells) // self._cell_bytes
        self._reader = reader

    @staticmethod
    def size_bytes(dtype: np.dtype[np.void], capacity: int) -> int:
        return COUNTERS_BYTES + capacity * (dtype.itemsize + 4)

    def put(self, row: Rows) -> None:
        written, taken = self._counts[0], self._counts[1]
        if written - taken >= self._capacity:
            raise AirfoilError(f"The {self._reader} fell {self._capacity} ticks behind the loop")
        content = row.tobytes()
        self._cell(written)[:] = content + self._crc(content, written)
        self._counts[0] = written + 1

    def waiting(self) -> int:
        return self._counts[0] - self._counts[1]

    def take(self) -> Rows:
        """Every new row that has arrived whole."""
        contents = []
        for index in range(self._counts[1], self._counts[0]):
            cell = bytes(self._cell(index))
            if cell[-4:] != self._crc(cell[:-4], index):
                break
            contents.append(cell[:-4])
        self._counts[1] += len(contents)
        return np.frombuffer(bytearray().join(contents), self._dtype)

    def _cell(self, index: int) -> memoryview:
        start = index % self._capacity * self._cell_bytes
        return self._cells[start : start + self._cell_bytes]

    @staticmethod
    def _crc(content: bytes, index: int) -> bytes:
        # Seeded with the index, so that the row from one lap earlier does not pass.
        return zlib.crc32(content, (index + 1) & 0xFFFFFFFF).to_bytes(4, "little")
