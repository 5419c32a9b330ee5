"""Tunes a PI or threshold controller on the rig, within a budget of tunnel time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.baselines.controllers import controller_for
from airfoil_rl.baselines.feedback import Goal, goal_for, set_point_of
from airfoil_rl.baselines.levels import levels_for
from airfoil_rl.baselines.trials import (
    Search,
    search_rng,
    trial_cost_s,
    trials_within,
    try_out,
    utility,
)
from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.classical import Safe, Steady
from airfoil_rl.controllers.specs import PiSpec, ThresholdSpec
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.runtime.episode_runner import EpisodeRunner
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode, pooled_metrics
from airfoil_rl.task.time_scale import time_scale

SCORED_S = 1.5
"""Of each trial, after it has settled."""
FEWEST_TRIALS = 8
PROBES = 2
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
        """Rounded, so that the winner can be typed again; a narrow range needs more digits."""
        spacing, digits = np.geomspace if self.logarithmic else np.linspace, 3
        if not self.logarithmic:
            digits += int(math.log10(max(1, max(-self.low, self.high) / (self.high - self.low))))
        return float(f"{spacing(self.low, self.high, 1001)[round(share * 1000)]:.{digits}g}")


class Scale(NamedTuple):
    """How large a signal's changes are, and where its set point may lie."""

    size: float
    set_points: Range

    @classmethod
    def of_scored_tap(cls, goal: Goal) -> "Scale":
        if goal.target is not None:
            return cls(1, Range(goal.target - 0.1, goal.target + 0.1, logarithmic=False))
        threshold_cp = goal.threshold_cp or 0.0
        return cls(1, Range(threshold_cp, threshold_cp + 0.25, logarithmic=False))


def _ranges(spec: PiSpec | ThresholdSpec, scale: Scale, config: Config) -> dict[str, Range]:
    """Of the parameters that the spec leaves out."""
    goal, tick_s = goal_for(spec, config), 1 / config.loop.rate_hz
    key, given = set_point_of(spec, goal.signal)
    set_point = {key: scale.set_points} if given is None else {}
    if isinstance(spec, ThresholdSpec):
        ranges = set_point | {"pulse_s": Range(tick_s, 0.06), "gap_s": Range(tick_s, 0.12)}
    else:
        gain = levels_for(spec, config).first_span / scale.size
        ranges = {"kp": Range(0.2 * gain, 100 * gain), "ki": Range(0.1 * gain, 100 * gain)}
        ranges |= set_point if goal.target is None else {}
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
        self._goal = goal_for(spec, config)
        # Any other signal is measured first. Until then, a tap's scale serves to check the spec.
        self._probes = PROBES if self._goal.threshold_cp is None else 0
        self._ranges = _ranges(spec, Scale.of_scored_tap(self._goal), config)
        if not self._ranges:
            raise ConfigError("there is nothing to tune; leave out the parameters to be found")
        self._controller_at(np.zeros(len(self._ranges)))
        self._trial_s = config.loop.settling_s + SCORED_S * time_scale(config.loop.rate_hz)
        cost_s = trial_cost_s(config, self._trial_s)
        episodes = trials_within(budget_s, cost_s, FEWEST_TRIALS + self._probes)
        self._trials, self.planned_s = episodes - self._probes, episodes * cost_s

    def run(self, runner: EpisodeRunner) -> Controller:
        if self._probes:
            self._probe(runner)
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
            episodes.append(try_out(runner, controller, "tuning", self._trial_s))
            rating = utility(pooled_metrics(episodes), self._config, LEAST_ATTACHED)
            ratings[leader] = -math.inf if rating is None else rating
        if max(ratings) == -math.inf:
            raise RigError("No trial of the tuning could be scored")
        return candidates[int(np.argmax(ratings))].controller

    def _probe(self, runner: EpisodeRunner) -> None:
        """Fit the ranges, and any sign that is not known, to the signal with and without action."""
        goal, levels = self._goal, levels_for(self._spec, self._config)
        off, on = (
            try_out(runner, each, "tuning", self._trial_s).metrics.signals.get(goal.signal.name)
            for each in (Safe(levels.low), Steady(levels))
        )
        if not (off and on):
            raise RigError("The tuning's first trials could not be scored")
        change = max(abs(on.mean - off.mean), 2 * off.std, 2 * on.std)
        if not change:
            raise RigError(f"There is nothing to tune on, since {goal.signal.title} never changes")
        effect = self._spec.effect or goal.effect or ("raises" if on.mean >= off.mean else "lowers")
        if goal.target is not None:
            ends = goal.target - change / 4, goal.target + change / 4
        else:
            ends = off.mean, off.mean + (1.25 if effect == "raises" else -1.25) * change
        # On the paper's wing, blowing changes the scored Cp by about half of its scale.
        scale = Scale(2 * change, Range(min(ends), max(ends), logarithmic=False))
        self._spec = self._spec.model_copy(update={"effect": effect})
        self._ranges = _ranges(self._spec, scale, self._config)

    def _controller_at(self, point: Point) -> Controller:
        shares = zip(self._ranges.items(), point.tolist(), strict=True)
        values = {name: each.at(share) for (name, each), share in shares}
        return controller_for(self._spec.model_copy(update=values), self._config)
