"""Learning from logs alone, where a wrong guess about an untried command is never corrected."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.agent import Agent
from airfoil_rl.learning.networks import Forward
from airfoil_rl.learning.online import CRITIC_HEAD_START_S, OnlineLearner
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
        action_size: int,
        settings: Td3Settings,
        rng: np.random.Generator,
        imitation: float,
    ) -> None:
        self._imitation = imitation
        super().__init__(observation_size, action_size, settings, rng)

    def actor_loss(self, actor: Forward, observation: Tensor, logged_action: Tensor) -> Tensor:
        distance = mse_loss(actor(observation).tanh(), logged_action)
        return super().actor_loss(actor, observation, logged_action) + self._imitation * distance


class OfflineLearner(OnlineLearner):
    """Fill it with `remember`. What it saves, an online learner can go on from."""

    def __init__(self, config: Config, *, start_from: Policy | None = None) -> None:
        self._offline = config.offline
        super().__init__(config, start_from=start_from)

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
            self.update(self._burst_updates)
        # New flow will show what the logs could not, so learning from it starts briskly.
        progress.explored_s = CRITIC_HEAD_START_S

    def _make_agent(self) -> Agent:
        if not isinstance(self._settings, Td3Settings):
            return super()._make_agent()
        size, imitation = self._task.observation_size, self._offline.imitation
        return ImitatingTd3(size, len(self._task.actuators), self._settings, self._rng, imitation)
