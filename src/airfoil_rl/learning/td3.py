"""TD3 (Fujimoto, van Hoof and Meger, 2018) for any plant, with actions between −1 and 1."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from airfoil_rl.learning.agent import Agent
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Forward, Network
from airfoil_rl.learning.settings import Td3Settings
from airfoil_rl.task.rows import Floats


class Td3(Agent):
    def __init__(
        self,
        observation_size: int,
        action_size: int,
        settings: Td3Settings,
        rng: np.random.Generator,
    ) -> None:
        self.settings = settings
        self._rng = rng
        actor = Network(
            (observation_size, *settings.hidden, action_size),
            settings.learning_rate,
            rng,
            weight_decay=settings.weight_decay,
        )
        self.critics = Network(
            (observation_size + action_size, *settings.hidden, 1),
            settings.learning_rate,
            rng,
            members=2,
            layer_norm=settings.layer_norm,
            weight_decay=settings.weight_decay,
        )
        networks = {"actor": actor, "critic": self.critics}
        super().__init__(networks, self.cycle, cycle_updates=settings.policy_delay)

    def learn(self, batches: Transitions[Floats]) -> None:
        self._run_cycle(batches, self._rng.standard_normal(batches.action.shape, np.float32))

    def cycle(self, batches: Transitions[Tensor], noise: Tensor) -> None:
        """`policy_delay` updates of the critics, then one of the actor and the targets."""
        size = self.settings.batch_size
        # The target networks do not change within a cycle, so one pass serves all its batches.
        target_q = self.target_q(batches, noise)
        inputs = torch.cat((batches.observation, batches.action), dim=1)
        for start in range(0, len(inputs), size):
            batch = slice(start, start + size)
            self.critics.minimise(self.critic_loss, inputs[batch], target_q[batch])

        self.actor.minimise(self.actor_loss, batches.observation[-size:], batches.action[-size:])
        self.actor.update_target(self.settings.target_rate)
        self.critics.update_target(self.settings.target_rate)

    def target_q(self, batch: Transitions[Tensor], noise: Tensor) -> Tensor:
        """The reward, plus the lower of the target critics' Q-values at a noisy next action."""
        bound = self.settings.target_noise_clip
        noise = (noise * self.settings.target_noise).clamp(-bound, bound)
        next_action = (self.actor.target(batch.next_observation).tanh() + noise).clamp(-1, 1)
        next_q = self.critics.target(torch.cat((batch.next_observation, next_action), dim=1))
        return batch.reward + batch.discount * next_q.amin(dim=0)

    def critic_loss(self, critics: Forward, inputs: Tensor, target_q: Tensor) -> Tensor:
        """The sum of the two critics' mean squared errors."""
        q_values = critics(inputs)
        return mse_loss(q_values, target_q.expand_as(q_values), reduction="sum") / len(inputs)

    def actor_loss(self, actor: Forward, observation: Tensor, logged_action: Tensor) -> Tensor:
        """Only a subclass that learns offline needs the `logged_action`."""
        pre_tanh = actor(observation)
        q_value = self.critics(torch.cat((observation, pre_tanh.tanh()), dim=1), member=0)
        return self.settings.saturation_penalty * (pre_tanh * pre_tanh).mean() - q_value.mean()
