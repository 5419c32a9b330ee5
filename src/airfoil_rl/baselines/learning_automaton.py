"""A stochastic learning automaton with an imperfect teacher, for choosing among a few options."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

REWARD_RATE = 0.05
PENALTY_RATE = 0.5


class Teacher:
    """Knows only the running mean of each option's utility, so its early answers can be wrong."""

    def __init__(self, options: int) -> None:
        self.trials = np.zeros(options, int)
        self.estimates = np.full(options, -np.inf)

    def approves(self, option: int, utility: float) -> bool:
        """Take in one outcome, and say whether the option now looks the best."""
        self.trials[option] += 1
        before = self.estimates[option] if self.trials[option] > 1 else 0.0
        self.estimates[option] = before + (utility - before) / self.trials[option]
        return bool(self.estimates[option] >= self.estimates.max())

    @property
    def favourite(self) -> int:
        return int(self.estimates.argmax())


class Automaton:
    """Linear reward–penalty, or reward–inaction if not `penalises`.

    `ceilings` are the highest utility that each option could have. An option whose ceiling is
    below the best estimate is skipped, and keeps its probability, until that estimate falls.
    Utilities are only compared with each other, so their size and sign do not matter.
    """

    def __init__(
        self, ceilings: Sequence[float], rng: np.random.Generator, *, penalises: bool
    ) -> None:
        self.probabilities = np.full(len(ceilings), 1 / len(ceilings))
        self.teacher = Teacher(len(ceilings))
        self._ceilings = np.array(ceilings)
        self._rng = rng
        self._penalises = penalises

    @property
    def contenders(self) -> NDArray[np.bool_]:
        could_win = self._ceilings > self.teacher.estimates.max() + 1e-9
        could_win[self.teacher.favourite] = True
        return np.asarray(could_win)

    def choose(self) -> int:
        weights = self.probabilities * self.contenders
        return int(self._rng.choice(len(weights), p=weights / weights.sum()))

    def learn(self, option: int, utility: float) -> None:
        """Move probability among the options from which this one was drawn."""
        others = self.contenders
        others[option] = False
        probabilities = self.probabilities
        if self.teacher.approves(option, utility):
            probabilities[option] += REWARD_RATE * probabilities[others].sum()
            probabilities[others] *= 1 - REWARD_RATE
        elif self._penalises and others.any():
            probabilities[others] += PENALTY_RATE * probabilities[option] / others.sum()
            probabilities[option] *= 1 - PENALTY_RATE
