"""Brings observations and rewards to the size at which networks learn best."""

import numpy as np

from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.learning.networks import Layers
from airfoil_rl.task.rows import Floats

SMALLEST_DEVIATION = 0.02


class Scaling:
    """Changes nothing until it is fitted."""

    def __init__(self, observation_size: int) -> None:
        self.centre = np.zeros(observation_size, np.float32)
        self.gain = np.ones(observation_size, np.float32)
        self.reward_centre = np.zeros(1, np.float32)
        self.reward_gain = np.ones(1, np.float32)

    def fit(self, seen: Transitions[Floats]) -> None:
        for centre, gain, table in (
            (self.centre, self.gain, seen.observation),
            (self.reward_centre, self.reward_gain, seen.reward),
        ):
            centre[:] = table.mean(axis=0, dtype=np.float64)
            gain[:] = 1 / np.maximum(table.std(axis=0, dtype=np.float64), SMALLEST_DEVIATION)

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
