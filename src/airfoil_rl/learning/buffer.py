"""The replay buffer."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from airfoil_rl.errors import ConfigError
from airfoil_rl.task.rows import Floats

LARGEST_BYTES = 4e9

Table = TypeVar("Table")


class Transitions(NamedTuple, Generic[Table]):
    """Tables with a row per transition: its Q-value is reward + discount × the next one's."""

    observation: Table
    action: Table
    reward: Table
    discount: Table
    next_observation: Table


class ReplayBuffer:
    """The latest `capacity` transitions. Memory is touched only as it fills."""

    def __init__(self, capacity: int, observation_size: int, action_size: int) -> None:
        widths = (observation_size, action_size, 1, 1, observation_size)
        if (size_bytes := 4 * capacity * sum(widths)) > LARGEST_BYTES:
            raise ConfigError(
                f"agent.buffer_s: the replay buffer would take {size_bytes / 1e9:.1f} GB, "
                f"and the limit is {LARGEST_BYTES / 1e9:g} GB"
            )
        self._tables = [np.zeros((capacity, width), np.float32) for width in widths]
        self._capacity = capacity
        self.added = 0
        """How many it has ever been given."""

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, new: Transitions[Floats]) -> None:
        count = len(new.reward)
        places = (self.added + np.arange(count)[-self._capacity :]) % self._capacity
        for table, rows in zip(self._tables, new, strict=True):
            table[places] = rows[-self._capacity :]
        self.added += count

    def contents(self) -> Transitions[Floats]:
        """Views of all that it holds, in no particular order."""
        return Transitions(*(table[: len(self)] for table in self._tables))

    def sample(self, count: int, rng: np.random.Generator) -> Transitions[Floats]:
        places = rng.integers(len(self), size=count)
        return Transitions(*(table.take(places, axis=0) for table in self._tables))
