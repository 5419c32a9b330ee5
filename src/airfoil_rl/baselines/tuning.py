"""Tunes a PI or threshold controller on the rig, within a budget of tunnel time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.baselines.controllers import controller_for
from airfoil_rl.baselines.trials import (
    Search,
    search_rng,
    trial_cost_s,
    trials_within,
    try_out,
    utility,
)
from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.specs import PiSpec, ThresholdSpec
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.runtime.episode_runner import EpisodeRunner
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode, pooled_metrics
from airfoil_rl.task.settings import ContinuousReward

TRIAL_S = 2.0
FEWEST_TRIALS = 8
EXPLORING_SHARE = 0.4
CHECKING_SHARE = 0.2
STEP = 0.15
# Stricter than a good policy, since a search for less air ends up on whatever edge it is given.
LEAST_ATTACHED = 0.98

Point = NDArray[np.float64]


class Range(NamedTuple):
    low: float
    high: float
    logarithmic: bool = True

    def at(self, share: float) -> float:
        """To three digits, so that the winner can be typed again."""
        spacing = np.geomspace if self.logarithmic else np.linspace
        return float(f"{spacing(self.low, self.high, 1001)[round(share * 1000)]:.3g}")


def _ranges(spec: PiSpec | ThresholdSpec, config: Config) -> dict[str, Range]:
    """Of the parameters that the spec leaves out."""
    reward, volts, tick_s = config.reward, config.limits.max_volts, 1 / config.loop.rate_hz
    if isinstance(reward, ContinuousReward):
        cp = Range(reward.target_cp - 0.1, reward.target_cp + 0.1, logarithmic=False)
    else:
        cp = Range(reward.threshold_cp, reward.threshold_cp + 0.25, logarithmic=False)
    if isinstance(spec, ThresholdSpec):
        ranges = {"trigger_cp": cp, "pulse_s": Range(tick_s, 0.06), "gap_s": Range(tick_s, 0.12)}
    else:
        ranges = {"kp": Range(0.2 * volts, 100 * volts), "ki": Range(0.1 * volts, 100 * volts)}
        ranges |= {} if isinstance(reward, ContinuousReward) else {"target_cp": cp}
    return {name: each for name, each in ranges.items() if name not in spec.model_fields_set}


class _Candidate(NamedTuple):
    point: Point
    controller: Controller
    episodes: list[Episode]


class Tuning(Search):
    """Spreads trials over the ranges, then steps around the leader, then tries leaders again."""

    name = "tuning"

    def __init__(self, spec: PiSpec | ThresholdSpec, budget_s: float, config: Config) -> None:
        self._spec, self._config = spec, config
        self._ranges = _ranges(spec, config)
        if not self._ranges:
            raise ConfigError("there is nothing to tune; leave out the parameters to be found")
        self._controller_at(np.zeros(len(self._ranges)))
        cost_s = trial_cost_s(config, TRIAL_S)
        self._trials = trials_within(budget_s, cost_s, FEWEST_TRIALS)
        self.planned_s = self._trials * cost_s

    def run(self, runner: EpisodeRunner) -> Controller:
        rng, dimensions = search_rng(runner), len(self._ranges)
        exploring = round(EXPLORING_SHARE * self._trials)
        checking = round(CHECKING_SHARE * self._trials)
        latin_square = np.array([rng.permutation(exploring) for _ in range(dimensions)]).T
        candidates: list[_Candidate] = []
        ratings: list[float] = []
        for trial in range(self._trials):
            leader = int(np.argmax(ratings)) if ratings else 0
            if trial < self._trials - checking:
                if trial < exploring:
                    point = (latin_square[trial] + 0.5) / exploring
                else:
                    point = np.clip(rng.normal(candidates[leader].point, STEP), 0, 1)
                candidates.append(_Candidate(point, self._controller_at(point), []))
                ratings.append(-math.inf)
                leader = trial
            _, controller, episodes = candidates[leader]
            episodes.append(try_out(runner, controller, "tuning", TRIAL_S))
            rating = utility(pooled_metrics(episodes), self._config, LEAST_ATTACHED)
            ratings[leader] = -math.inf if rating is None else rating
        if max(ratings) == -math.inf:
            raise RigError("No trial of the tuning could be scored")
        return candidates[int(np.argmax(ratings))].controller

    def _controller_at(self, point: Point) -> Controller:
        shares = zip(self._ranges.items(), point.tolist(), strict=True)
        values = {name: each.at(share) for (name, each), share in shares}
        return controller_for(self._spec.model_copy(update=values), self._config)
