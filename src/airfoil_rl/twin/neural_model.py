"""The neural twin's equations: the next pressures, from earlier ones and from the commands."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.flow import Flow

Array = NDArray[np.float64]

CP_STEPS = 3
COMMAND_STEPS = 40
RECENT_COMMANDS = 6
GAMMA = 0.1
BOUNDS = (0.15, 0.85)
"""Of scaled Cp. The logs span 0.2 to 0.8, where the sigmoid is nearly straight."""
CHANGE_STEPS = (1, 2, 4)
FADING_STEPS = (1.5, 4, 10)

_FADING = np.exp(-np.arange(COMMAND_STEPS)[::-1, None] / np.array(FADING_STEPS))
_FADING /= _FADING.sum(axis=0)


def command_inputs(shares: Array) -> Array:
    """From the last COMMAND_STEPS shares of the full command, oldest first, scaled to order one.

    Recent commands count one by one, squared like the jet's momentum. Older ones count through
    fading means of their size and of their changes, which a minute of logs can determine.
    """
    squares = shares**2
    changes = [(squares[..., by:] - squares[..., :-by]) ** 2 for by in CHANGE_STEPS]
    faded = [each @ _FADING[-each.shape[-1] :] for each in (shares, squares**2, *changes)]
    recent = 2 * squares[..., -RECENT_COMMANDS:] - 0.6
    return np.concatenate((recent, *(6 * each - 1.5 for each in faded)), axis=-1)


def flow_inputs(flow: Flow, centre: Array) -> Array:
    return np.array([(flow.aoa_deg - centre[0]) / 2, 4 * np.log(flow.speed_mps / centre[1])])


def predict(weights: Mapping[str, Any], past: Any, drive: Any, xp: ModuleType = np) -> Any:
    """sigmoid(x) + γ·Critic(x, Actor(x)), in numpy or in torch.

    `past` holds CP_STEPS steps of scaled Cp, newest first, and x is its logit beside the `drive`.
    The sigmoid of x's newest part is therefore the newest Cp, and the critic gives the change.
    """

    def perceptron(name: str, inputs: Any) -> Any:
        hidden = xp.tanh(inputs @ weights[f"{name}_weight_0"] + weights[f"{name}_bias_0"])
        return hidden @ weights[f"{name}_weight_1"] + weights[f"{name}_bias_1"]

    x = xp.concatenate((xp.log(past / (1 - past)), drive), axis=-1)
    change = perceptron("critic", xp.concatenate((x, perceptron("actor", x)), axis=-1))
    return xp.clip(past[..., : change.shape[-1]] + GAMMA * change, *BOUNDS)


@dataclass(frozen=True, eq=False)
class NeuralModel:
    weights: dict[str, Array]
    step_ticks: int
    cp_offset: Array
    cp_span: Array
    """Cp at each tap is its offset plus its span times the scaled value."""
    flow_centre: Array
    """The angle and speed from which conditions count."""
    noise_column: int
    noise_levels_cp: Array
    noise_cp: Array
    """The residual's deviation at each tap, for each of those levels of Cp at that column."""
    noise_memory: Array
    """Autoregression of the residual over its deviation, newest tick first."""
    noise_mixing: Array
    """Turns independent unit normal numbers into that process's kicks at each tap."""

    def arrays(self) -> dict[str, Any]:
        """Everything by name, as the file holds it."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]} | self.weights

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        own = {field.name: arrays.pop(field.name) for field in fields(cls)[1:]}
        return cls(arrays, **own)

    def deviations_cp(self, cp: Array) -> Array:
        """The size of the noise around one row of mean Cp, or around each of many."""
        level = cp[..., self.noise_column]
        return np.stack([np.interp(level, self.noise_levels_cp, at) for at in self.noise_cp], -1)


class FreeRun:
    """The model's mean Cp tick by tick, fed with its own output. It starts settled and unblown.

    Where a step spans several ticks, each tick is predicted from those whole steps before it.
    """

    def __init__(self, model: NeuralModel, flow: Flow) -> None:
        self._model = model
        self._shares = np.zeros(COMMAND_STEPS * model.step_ticks)
        self._past = np.full((CP_STEPS * model.step_ticks, len(model.cp_span)), 0.5)
        self.set_flow(flow)
        for _ in range(4 * len(self._shares)):
            self.advance(0.0)

    @property
    def cp(self) -> Array:
        return np.asarray(self._model.cp_offset + self._model.cp_span * self._past[0])

    def set_flow(self, flow: Flow) -> None:
        self._flow_inputs = flow_inputs(flow, self._model.flow_centre)

    def advance(self, share: float) -> None:
        """Hold that share of the full command for one tick."""
        step = self._model.step_ticks
        self._shares[:-1], self._shares[-1] = self._shares[1:], share
        commands = command_inputs(self._shares.reshape(-1, step).mean(axis=1))
        drive = np.concatenate((commands, self._flow_inputs))
        newest = predict(self._model.weights, self._past[step - 1 :: step].ravel(), drive)
        self._past[1:], self._past[0] = self._past[:-1], newest
