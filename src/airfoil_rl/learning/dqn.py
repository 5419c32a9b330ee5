"""Deep Q-learning (Mnih et al., 2015), for a valve with a few levels."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.learning.agent import Agent
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Forward, Network
from airfoil_rl.learning.settings import AgentBase
from airfoil_rl.task.rows import Floats

LEVEL_TOLERANCE = 0.015


class Dqn(Agent):
    """Its one network gives the Q-value of each level, and so serves as the actor too."""

    def __init__(
        self,
        observation_size: int,
        levels: Sequence[float],
        settings: AgentBase,
        rng: np.random.Generator,
    ) -> None:
        """`levels` are actions, between −1 and 1."""
        self.settings = settings
        self._levels = np.array(levels, np.float32)
        sizes = (observation_size, *settings.hidden, len(levels))
        network = Network(sizes, settings.learning_rate, rng, weight_decay=settings.weight_decay)
        super().__init__({"actor": network}, self.cycle)

    def learn(self, batches: Transitions[Floats]) -> None:
        """A command between two levels, from another run's log, teaches nothing."""
        one_hot = abs(batches.action - self._levels) < LEVEL_TOLERANCE
        self._run_cycle(batches._replace(action=one_hot.astype(np.float32)))

    def cycle(self, batch: Transitions[Tensor]) -> None:
        """One update. Each action is a row with 1 at the level that was chosen."""
        next_q = self.actor.target(batch.next_observation).amax(dim=1, keepdim=True)
        target_q = batch.reward + batch.discount * next_q
        self.actor.minimise(self.loss, batch.observation, batch.action, target_q)
        self.actor.update_target(self.settings.target_rate)

    def loss(
        self, q_network: Forward, observation: Tensor, one_hot: Tensor, target_q: Tensor
    ) -> Tensor:
        return mse_loss(q_network(observation) * one_hot, target_q * one_hot)
