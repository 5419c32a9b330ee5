"""The interface through which anything acts on the rig."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from airfoil_rl.task.rows import Rows


class Controller(ABC):
    """Runs inside the tick, so it must be quick; on the wall clock, as a pickled copy."""

    history_ticks = 0
    """How many rows before the present one `act` needs."""
    policy_version = 0
    """Logged with each command."""

    @abstractmethod
    def act(self, rows: Rows, step: int) -> Sequence[float]:
        """A request for each actuator. `rows[-1]` has this tick's reading; `step` counts from 0."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Its `kind` and parameters as plain data, for the episode file."""

    def warm_up(self, rows: Rows) -> None:
        """Just before a tick, run the slow part of `act` to no effect, to fill the caches."""

    def receive(self, update: Any) -> None:
        """Take the newest update sent during the episode, such as fresh weights."""
