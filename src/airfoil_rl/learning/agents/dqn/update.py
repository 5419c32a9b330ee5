"""DQN's update."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.learning.agents.dqn.settings import CLOSEST_LEVELS, DqnSettings
from airfoil_rl.learning.agents.update import Agent
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Forward, Network
from airfoil_rl.task.rows import Floats

LEVEL_TOLERANCE = 0.75 * CLOSEST_LEVELS
"""In half-ranges, so that no command is this near to two levels."""


class Dqn(Agent[DqnSettings]):
    """Its one network gives the Q-value of each choice, and so serves as the actor too."""

    def __init__(
        self,
        observation_size: int,
        choices: Floats,
        settings: DqnSettings,
        rng: np.random.Generator,
    ) -> None:
        """Each row of `choices` is an action for every actuator, between −1 and 1."""
        self._choices = choices
        sizes = (observation_size, *settings.hidden, len(choices))
        network = Network(sizes, settings.learning_rate, rng, weight_decay=settings.weight_decay)
        super().__init__(settings, {"actor": network})

    def inputs(self, batches: Transitions[Floats]) -> Sequence[Floats]:
        """A command between two levels, from another run's log, teaches nothing."""
        near = abs(batches.action.T[..., None] - self._choices.T[:, None]) < LEVEL_TOLERANCE
        return batches._replace(action=np.asarray(near.all(axis=0), np.float32))

    def cycle(self, batch: Transitions[Tensor], *others: Tensor) -> None:
        """One update. Each action is a row with 1 at the choice that was made."""
        next_q = self.actor.target(batch.next_observation).amax(dim=1, keepdim=True)
        target_q = batch.reward + batch.discount * next_q
        self.actor.minimise(self.loss, batch.observation, batch.action, target_q)
        self.actor.update_target(self.settings.target_rate)

    def loss(
        self, q_network: Forward, observation: Tensor, one_hot: Tensor, target_q: Tensor
    ) -> Tensor:
        return mse_loss(q_network(observation) * one_hot, target_q * one_hot)
