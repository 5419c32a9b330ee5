"""What the loop needs of a learner. Workflows supply one, so the loop never imports torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.task.rows import Rows

FEED_S = 0.05
"""How often the learner gets new rows, and so about how fresh the loop's weights are."""
SLOW_LEARNER_S = 2.0
"""After an episode, a learner gets this long for the updates that it still owes."""


class Learner(Protocol):
    def feed(self, rows: Rows) -> None:
        """Take the next rows of exploring episodes: lead-in, active and closing, in any cuts."""

    def work(self) -> bool:
        """Do a short burst of the updates that the rows have earned; False if none is owed."""

    def policy(self) -> Policy:
        """A copy of the present actor."""

    def save(self, path: Path) -> None:
        """Write, atomically, what a resumed run needs besides its episodes."""


LearnerFactory = Callable[[], Learner]
