"""What a driver implements, whether it is bundled or a lab's own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Something that a driver knows about the rig. An error means that no run should start."""

    severity: Literal["error", "warning", "note"]
    text: str


NO_WATCHDOG = Finding(
    "note",
    "The valve output has no known watchdog: if this computer loses power or the cable is cut, "
    "it keeps its last command. Keep the air supply's valve within reach.",
)


class Sample(NamedTuple):
    pressure_pa: Sequence[float]
    """One per tap and then the pitot's, with no sign or zero applied; NaN where bad."""
    temperature_c: float = math.nan
    problem: str = ""
    """What was wrong with the bad ones."""


class Device(ABC):
    """Every call returns within about 50 ms, and raises an exception if an exchange fails."""

    name: str
    """How messages name it, such as 'the valve output at 10.0.0.5:502'."""
    wire_s = 0.0
    """The least time that its exchanges take in each tick."""
    speed_fix = ""
    """What would shorten that time."""

    def start(self) -> None:
        """Prepare for a run; for a valve, after it has been shut."""

    def inspect(self) -> list[Finding]:
        return []

    def close(self) -> None:
        """Release what the driver itself opened."""


class Sensors(Device):
    ranges_pa: Sequence[tuple[float, float]] | None = None
    """The lowest and highest pressure of each channel, if known."""

    @abstractmethod
    def read(self) -> Sample: ...

    def wrong_setting(self) -> str:
        """Asked once the device answers: a setting that its readings show to be wrong, if any."""
        return ""


class Valve(Device):
    @abstractmethod
    def write(self, volts: float) -> None:
        """Set a command, which is finite and in range. This must work without `start`."""

    def reads_back_open(self) -> bool | None:
        """Whether the device, asked just after a write of 0 V, reports another value.

        None if it cannot be read, so that only its acknowledgement of the write speaks for 0 V.
        """
        return None
