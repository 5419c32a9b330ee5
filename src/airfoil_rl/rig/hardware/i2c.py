"""I2C transfers, and what a bus that carries them implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from airfoil_rl.rig.hardware.devices import NO_WATCHDOG

FAST_HZ = 400_000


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
