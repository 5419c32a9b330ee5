"""The controller of exploring episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.learning.settings import Agent
from airfoil_rl.task.channels import Channels
from airfoil_rl.task.rows import Floats

REPEAT_CHANCE = 0.3
"""Of a random command being held for another step, which adds slower pulses to the mix."""


class ExploringController(PolicyController):
    """Random commands at the start of a run; then the newest policy's, with noise.

    `explored_s` is the run's exploring flow before this episode.
    """

    def __init__(
        self, policy: Policy, channels: Channels, agent: Agent, explored_s: float, seed: int
    ) -> None:
        super().__init__(policy, channels)
        self._agent = agent
        self._explored_s = explored_s
        self._decisions = 0
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._lows, self._highs = np.array([(each.min, each.max) for each in channels.actuators]).T
        self._half_ranges = (self._highs - self._lows) / 2
        self._step_s = policy.task.step_ticks / policy.task.rate_hz

    def decide(self, observation: Floats) -> Sequence[float]:
        agent, rng = self._agent, self._rng
        # Counted here, since the episode's steps go on through a pause.
        explored_s = self._explored_s + self._decisions * self._step_s
        self._decisions += 1
        if explored_s < agent.random_start_s:
            return self._commands if rng.random() < REPEAT_CHANCE else self._random_commands()
        if agent.kind == "dqn":
            at_random = rng.random() < agent.random_chance
            return self._random_commands() if at_random else super().decide(observation)
        noise = agent.exploration_noise * rng.standard_normal(len(self._lows))
        return self._within_range(super().decide(observation) + self._half_ranges * noise)

    def _random_commands(self) -> Sequence[float]:
        if levels := self.policy.levels:
            return levels[self._rng.integers(len(levels))]
        # Nine times in ten this lies beyond a limit: only full swings cross every dead band.
        swings = 1 + self._rng.uniform(-10, 10, len(self._lows))
        return self._within_range(self._lows + self._half_ranges * swings)

    def _within_range(self, commands: NDArray[np.float64]) -> Sequence[float]:
        return list(np.minimum(np.maximum(commands, self._lows), self._highs).tolist())

    def receive(self, update: Policy) -> None:
        self.policy = update
        self.policy_version = update.version

    def describe(self) -> dict[str, Any]:
        return {"kind": "exploring", "explored_s": self._explored_s, "seed": self._seed}
