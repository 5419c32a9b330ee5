"""Learning from logs alone, where a wrong guess about an untried command is never corrected."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.online import BURST_UPDATES, CRITIC_HEAD_START_S, OnlineLearner
from airfoil_rl.learning.settings import Td3Settings
from airfoil_rl.learning.td3 import Td3
from airfoil_rl.settings import Config

FEWEST_TRANSITIONS = 100
PACED_LIKE_S = 60
"""The step size falls over the updates as it would over this much exploring flow."""


class ImitatingTd3(Td3):
    """TD3 whose actor also pays for leaving the logged action (after Fujimoto and Gu's TD3+BC).

    The cost has a fixed weight, since the learner has already scaled the rewards.
    """

    def __init__(
        self,
        observation_size: int,
        settings: Td3Settings,
        rng: np.random.Generator,
        imitation: float,
    ) -> None:
        self._imitation = imitation
        super().__init__(observation_size, 1, settings, rng)

    def actor_loss(self, batch: Transitions[Tensor]) -> Tensor:
        distance = mse_loss(self.actor(batch.observation).tanh(), batch.action)
        return super().actor_loss(batch) + self._imitation * distance


class OfflineLearner(OnlineLearner):
    """Fill it with `remember`. What it saves, an online learner can go on from."""

    def __init__(self, config: Config, *, start_from: Policy | None = None) -> None:
        super().__init__(config, start_from=start_from)
        self._offline = config.offline
        if isinstance(config.agent, Td3Settings):
            first_actor = self.agent.actor.layers()
            self.agent = ImitatingTd3(
                config.task.observation_size, config.agent, self._rng, config.offline.imitation
            )
            self.agent.actor.set_layers(first_actor)

    def study(self) -> Iterator[float]:
        """Make all the updates, yielding now and then the share that is done."""
        if len(self.buffer) < FEWEST_TRANSITIONS:
            raise ConfigError(
                f"The logs hold {len(self.buffer)} usable steps, "
                f"and learning needs at least {FEWEST_TRANSITIONS}"
            )
        progress = self.progress
        while (done := progress.updates / self._offline.updates) < 1:
            yield done
            progress.explored_s = done * PACED_LIKE_S
            self.update(BURST_UPDATES)
        # New flow will show what the logs could not, so learning from it starts briskly.
        progress.explored_s = CRITIC_HEAD_START_S
