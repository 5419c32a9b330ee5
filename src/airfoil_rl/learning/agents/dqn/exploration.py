"""How DQN explores: ε-greedy."""

from collections.abc import Sequence

from airfoil_rl.learning.agents.dqn.settings import DqnSettings
from airfoil_rl.learning.agents.exploration import Explorer
from airfoil_rl.task.rows import Floats


class DqnExplorer(Explorer[DqnSettings]):
    def random_commands(self) -> Sequence[float]:
        return self.policy.levels[self.rng.integers(len(self.policy.levels))]

    def varied_commands(self, observation: Floats) -> Sequence[float]:
        if self.rng.random() < self.settings.random_chance:
            return self.random_commands()
        return list(self.policy.commands(observation).tolist())
