"""Learning from logs alone, where a wrong guess about an untried command is never corrected."""

from collections.abc import Iterator

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.online import CRITIC_HEAD_START_S, OnlineLearner
from airfoil_rl.settings import Config

FEWEST_TRANSITIONS = 100
PACED_LIKE_S = 60
"""The step size falls over the updates as it would over this much exploring flow."""


class OfflineLearner(OnlineLearner):
    """Fill it with `remember`. What it saves, an online learner can go on from."""

    def __init__(self, config: Config, *, start_from: Policy | None = None) -> None:
        self._offline = config.offline
        super().__init__(config, start_from=start_from, offline=True)

    def study(self) -> Iterator[float]:
        """Make all the updates, yielding now and then the share that is done."""
        if len(self.buffer) < FEWEST_TRANSITIONS:
            raise ConfigError(
                f"The logs hold {len(self.buffer)} usable steps, "
                f"and learning needs at least {FEWEST_TRANSITIONS}"
            )
        counters = self.counters
        while (done := counters.updates / self._offline.updates) < 1:
            yield done
            counters.explored_s = done * PACED_LIKE_S * self._time_scale
            self.update(self._burst_updates)
        # New flow will show what the logs could not, so learning from it starts briskly.
        counters.explored_s = CRITIC_HEAD_START_S * self._time_scale
