"""Deep Q-learning (Mnih et al., 2015), for a valve with a few levels."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.compiler import Compiled
from airfoil_rl.learning.networks import Network
from airfoil_rl.learning.settings import AgentBase
from airfoil_rl.task.rows import Floats

LEVEL_TOLERANCE = 0.015


class Dqn:
    """Its one network gives the worth of each level, and so serves as the actor too."""

    cycle_updates = 1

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
        self.actor = Network(sizes, settings.learning_rate, rng, weight_decay=settings.weight_decay)
        self.networks = {"actor": self.actor}
        widths = (observation_size, len(levels), 1, 1, observation_size)
        self._compiled_cycle = Compiled(
            lambda *tables: self.cycle(Transitions(*tables)),
            *(np.zeros((settings.batch_size, width), np.float32) for width in widths),
        )

    def learn(self, batch: Transitions[Floats]) -> None:
        """Run `cycle`, compiled. A borrowed log's command between two levels teaches nothing."""
        chosen = abs(batch.action - self._levels) < LEVEL_TOLERANCE
        self._compiled_cycle(*batch._replace(action=chosen.astype(np.float32)))

    def cycle(self, batch: Transitions[Tensor]) -> None:
        """One update. Each action is a row with 1 at the level that was chosen."""
        next_worths = torch.split(self.actor.target(batch.next_observation), 1, dim=1)
        best_next = reduce(torch.maximum, next_worths)
        worth = batch.reward + batch.discount * best_next
        guess = self.actor(batch.observation)
        self.actor.optimiser.step(mse_loss(guess * batch.action, worth * batch.action))
        self.actor.move_target(self.settings.target_rate)
