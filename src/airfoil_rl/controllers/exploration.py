"""The controller of exploring episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.learning.settings import Agent
from airfoil_rl.task.rows import Floats

REPEAT_CHANCE = 0.3
"""Of a random command being held for another step, which adds slower pulses to the mix."""


class ExploringController(PolicyController):
    """Random commands at the start of a run; then the newest policy's, with noise.

    `explored_s` is the run's exploring flow before this episode.
    """

    def __init__(
        self, policy: Policy, rig_taps: Sequence[float], agent: Agent, explored_s: float, seed: int
    ) -> None:
        super().__init__(policy, rig_taps)
        self._agent = agent
        self._explored_s = explored_s
        self._decisions = 0
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._half_range = policy.task.max_volts / 2
        self._step_s = policy.task.step_ticks / policy.task.rate_hz

    def decide(self, observation: Floats) -> float:
        agent, rng = self._agent, self._rng
        # Counted here, since the episode's steps go on through a pause.
        explored_s = self._explored_s + self._decisions * self._step_s
        self._decisions += 1
        if explored_s < agent.random_start_s:
            return self._volts if rng.random() < REPEAT_CHANCE else self._random_volts()
        if agent.kind == "dqn":
            at_random = rng.random() < agent.random_chance
            return self._random_volts() if at_random else super().decide(observation)
        noise = agent.exploration_noise * rng.standard_normal()
        return self._within_range(super().decide(observation) + self._half_range * noise)

    def _random_volts(self) -> float:
        if levels := self.policy.levels_volts:
            return levels[self._rng.integers(len(levels))]
        # Nine times in ten this lies beyond a limit: only full swings cross every dead band.
        return self._within_range(self._half_range * (1 + self._rng.uniform(-10, 10)))

    def _within_range(self, volts: float) -> float:
        return min(max(volts, 0.0), 2 * self._half_range)

    def receive(self, update: Policy) -> None:
        self.policy = update
        self.policy_version = update.version

    def describe(self) -> dict[str, Any]:
        return {"kind": "exploring", "explored_s": self._explored_s, "seed": self._seed}
