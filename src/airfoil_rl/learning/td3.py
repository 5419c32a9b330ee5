"""TD3 (Fujimoto, van Hoof and Meger, 2018) for any plant, with actions between −1 and 1."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.compiler import Compiled
from airfoil_rl.learning.networks import Network
from airfoil_rl.learning.settings import Td3Settings
from airfoil_rl.task.rows import Floats


class Td3:
    def __init__(
        self,
        observation_size: int,
        action_size: int,
        settings: Td3Settings,
        rng: np.random.Generator,
    ) -> None:
        self.settings = settings
        self.cycle_updates = settings.policy_delay
        """How many updates one call of `learn` makes; it takes a batch for each."""
        self._rng = rng
        hidden, rate, decay = settings.hidden, settings.learning_rate, settings.weight_decay
        self.actor = Network(
            (observation_size, *hidden, action_size), rate, rng, weight_decay=decay
        )
        self.critics = [
            Network(
                (observation_size + action_size, *hidden, 1), rate, rng, settings.layer_norm, decay
            )
            for _ in range(2)
        ]
        self.networks = {
            "actor": self.actor,
            "critic1": self.critics[0],
            "critic2": self.critics[1],
        }
        rows = self.cycle_updates * settings.batch_size
        widths = (action_size, observation_size, action_size, 1, 1, observation_size)
        self._compiled_cycle = Compiled(
            lambda noise, *tables: self.cycle(Transitions(*tables), noise),
            *(np.zeros((rows, width), np.float32) for width in widths),
        )

    def learn(self, batches: Transitions[Floats]) -> None:
        """Run `cycle`, compiled."""
        self._compiled_cycle(self._rng.standard_normal(batches.action.shape, np.float32), *batches)

    def cycle(self, batches: Transitions[Tensor], noise: Tensor) -> None:
        """`policy_delay` updates of the critics, then one of the actor and the targets."""
        size = self.settings.batch_size
        # The targets stand still for a whole cycle, so one pass serves all its batches.
        worth = self.target_worth(batches, noise)
        pairs = torch.cat((batches.observation, batches.action), dim=1)
        for batch, batch_worth in zip(
            torch.split(pairs, size), torch.split(worth, size), strict=True
        ):
            for critic in self.critics:
                critic.optimiser.step(mse_loss(critic(batch), batch_worth))

        last_batch = Transitions(*(table[-size:] for table in batches))
        self.actor.optimiser.step(self.actor_loss(last_batch))
        for network in self.networks.values():
            network.move_target(self.settings.target_rate)

    def target_worth(self, batch: Transitions[Tensor], noise: Tensor) -> Tensor:
        """The reward, plus the lower of the target critics' guesses at a smoothed next action."""
        bound = self.settings.target_noise_clip
        smoothing = (noise * self.settings.target_noise).clamp(-bound, bound)
        action = (self.actor.target(batch.next_observation).tanh() + smoothing).clamp(-1, 1)
        pair = torch.cat((batch.next_observation, action), dim=1)
        first, second = (critic.target(pair) for critic in self.critics)
        return batch.reward + batch.discount * torch.minimum(first, second)

    def actor_loss(self, batch: Transitions[Tensor]) -> Tensor:
        drive = self.actor(batch.observation)
        worth = self.critics[0].frozen(torch.cat((batch.observation, drive.tanh()), dim=1))
        return self.settings.saturation_penalty * (drive * drive).mean() - worth.mean()
