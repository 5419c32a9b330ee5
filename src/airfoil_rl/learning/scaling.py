"""Brings observations and rewards to the size at which networks learn best."""

import numpy as np

from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Layers
from airfoil_rl.task.rows import Floats
from airfoil_rl.task.settings import Task

SMALLEST_CP_DEVIATION = 0.02
"""A quieter tap is not amplified further, since its zero can drift by a good part of this."""
SMALLEST_SHARE_OF_RANGE = 0.004
SMALLEST_SHARE_OF_MEAN = 1e-4
"""Finer changes would be lost to rounding once the scaling is folded into float32 weights."""


def smallest_deviations(task: Task) -> Floats:
    """For each value in an observation. Only taps and commands have a size that is known."""
    seen = task.observation
    signals = [SMALLEST_CP_DEVIATION * each.is_tap for each in task.signals]
    commands = [SMALLEST_SHARE_OF_RANGE * (each.max - each.min) for each in task.actuators]
    steps = seen.history_steps
    return np.array(signals * steps + commands * steps * seen.past_commands, np.float32)


class Scaling:
    """Changes nothing until it is fitted."""

    def __init__(self, observation_size: int) -> None:
        self.centre = np.zeros(observation_size, np.float32)
        self.gain = np.ones(observation_size, np.float32)
        self.reward_centre = np.zeros(1, np.float32)
        self.reward_gain = np.ones(1, np.float32)

    def fit(self, seen: Transitions[Floats], smallest_observed: Floats) -> None:
        for centre, gain, table, smallest in (
            (self.centre, self.gain, seen.observation, smallest_observed),
            (self.reward_centre, self.reward_gain, seen.reward, np.float32(0)),
        ):
            centre[:] = table.mean(axis=0, dtype=np.float64)
            floor = np.maximum(smallest, SMALLEST_SHARE_OF_MEAN * abs(centre))
            deviation = np.maximum(table.std(axis=0, dtype=np.float64), floor)
            # A value that has always been zero tells nothing of its size.
            gain[:] = 1 / np.where(deviation > np.finfo(np.float32).tiny, deviation, 1)

    def __call__(self, raw: Transitions[Floats]) -> Transitions[Floats]:
        return raw._replace(
            observation=(raw.observation - self.centre) * self.gain,
            reward=(raw.reward - self.reward_centre) * self.reward_gain,
            next_observation=(raw.next_observation - self.centre) * self.gain,
        )

    def folded_into(self, layers: Layers) -> Layers:
        """The same network, taking raw observations."""
        (weight, bias), *rest = layers
        weight = weight * self.gain[:, None]
        return ((weight, bias - self.centre @ weight), *rest)

    def taken_out_of(self, layers: Layers) -> Layers:
        """The inverse of `folded_into`."""
        (weight, bias), *rest = layers
        return ((weight / self.gain[:, None], bias + self.centre @ weight), *rest)

    def state(self) -> dict[str, Floats]:
        return dict(vars(self))
