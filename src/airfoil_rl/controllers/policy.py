"""A trained actor, run with numpy alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.settings import Task


@dataclass(frozen=True, eq=False)
class Policy:
    """A ReLU network from raw observations to volts; input scaling is folded into layer one."""

    task: Task
    layers: tuple[tuple[Floats, Floats], ...]
    """Weight (inputs by outputs) and bias of each layer."""
    version: int = 0
    """How many learner updates made these weights."""
    levels_volts: tuple[float, ...] = ()
    """If given, the largest output picks a level; else tanh spans 0 V to the full command."""

    def volts(self, observation: Floats) -> Floats:
        """The command for one observation, or for each row of many."""
        # In float32, rounding alone moves a steep policy's command by 1e-4 V.
        hidden = observation.astype(np.float64)
        for weight, bias in self.layers[:-1]:
            hidden = np.maximum(hidden @ weight + bias, 0)
        weight, bias = self.layers[-1]
        output = hidden @ weight + bias
        if self.levels_volts:
            return np.asarray(np.take(self.levels_volts, output.argmax(axis=-1)), np.float32)
        return np.asarray((np.tanh(output[..., 0]) + 1) * (self.task.max_volts / 2), np.float32)


class PolicyController(Controller):
    """Acts with frozen weights and no noise, holding each decision for one observation step."""

    def __init__(self, policy: Policy, rig_taps: Sequence[float]) -> None:
        self.policy = policy
        self.policy_version = policy.version
        self.history_ticks = policy.task.history_ticks
        self._observe = Observer(policy.task, rig_taps)
        self._step_ticks = policy.task.step_ticks
        self._decision = -1
        self._volts = 0.0

    def act(self, rows: Rows, step: int) -> float:
        if step // self._step_ticks != self._decision:
            self._decision = step // self._step_ticks
            self._volts = self.decide(self._observe(rows, len(rows) - 1))
        return self._volts

    def decide(self, observation: Floats) -> float:
        return float(self.policy.volts(observation))

    def describe(self) -> dict[str, Any]:
        return {"kind": "policy", "version": self.policy.version}
