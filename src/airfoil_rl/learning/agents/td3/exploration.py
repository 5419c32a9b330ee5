"""How TD3 explores: with noise on every command, and probes of one actuator at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.learning.agents.exploration import REPEAT_CHANCE, Explorer
from airfoil_rl.learning.agents.td3.settings import Td3Settings
from airfoil_rl.task.channels import Channels
from airfoil_rl.task.rows import Floats

VALVE_SWING, SIGNED_SWING = 10, 1.5
"""Random commands are drawn from this many times the range, and then clipped to it.

So a valve is mostly shut or fully open, since only full swings cross every dead band. An actuator
that rests inside its range, such as a flap, spends two thirds of the time between its limits.
"""
PROBE_STEPS = 5
"""The mean length of a probe."""


class Td3Explorer(Explorer[Td3Settings]):
    def __init__(
        self,
        policy: Policy,
        channels: Channels,
        settings: Td3Settings,
        explored_s: float,
        seed: int,
    ) -> None:
        super().__init__(policy, channels, settings, explored_s, seed)
        ranges = [(each.min, each.safe, each.max) for each in channels.actuators]
        self._lows, safe, self._highs = np.array(ranges).T
        self._half_ranges = (self._highs - self._lows) / 2
        is_signed = (self._lows < safe) & (safe < self._highs)
        self._swings = np.where(is_signed, SIGNED_SWING, VALVE_SWING)
        self._probed: int | None = None

    def random_commands(self) -> Sequence[float]:
        swings = 1 + self._swings * self.rng.uniform(-1, 1, len(self._lows))
        return self._within_range(self._lows + self._half_ranges * swings)

    def varied_commands(self, observation: Floats) -> Sequence[float]:
        noise = self.settings.exploration_noise * self.rng.standard_normal(len(self._lows))
        commands = self.policy.commands(observation) + self._half_ranges * noise
        if len(commands) > 1:
            self._probe(commands)
        return self._within_range(commands)

    def _probe(self, commands: NDArray[np.float64]) -> None:
        """Noise alone never shows what a shut valve could do, or which of two has the effect."""
        rng = self.rng
        if rng.random() < 1 / PROBE_STEPS:
            is_probe = rng.random() < self.settings.probe_share
            self._probed = int(rng.integers(len(commands))) if is_probe else None
        if self._probed is not None:
            swing = self._commands if rng.random() < REPEAT_CHANCE else self.random_commands()
            commands[self._probed] = swing[self._probed]

    def _within_range(self, commands: NDArray[np.float64]) -> Sequence[float]:
        return list(np.minimum(np.maximum(commands, self._lows), self._highs).tolist())
