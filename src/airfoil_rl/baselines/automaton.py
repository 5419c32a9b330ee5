"""Lets a learning automaton pick the best pulse train, in a fraction of the map's tunnel time."""

import math

from airfoil_rl.baselines.learning_automaton import Automaton
from airfoil_rl.baselines.pulse_map import PulseGrid, PulseMap
from airfoil_rl.baselines.trials import (
    Search,
    search_rng,
    trial_cost_s,
    trials_within,
    try_out,
)
from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.specs import AutomatonSpec, MapSpec
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.runtime.episode_runner import EpisodeRunner
from airfoil_rl.settings import Config
from airfoil_rl.task.metrics import Metrics

SHARE_OF_MAP = 1 / 3
FEWEST_TRIALS = 5
CONFIRMATIONS = 3
_FLAWLESS = Metrics(attached_fraction=1.0, mean_reward=math.inf)


class AutomatonSearch(Search):
    name = "automaton"

    def __init__(self, spec: AutomatonSpec, grid: PulseGrid, config: Config) -> None:
        loop = config.loop
        if loop.ticks(spec.trial_s) <= loop.ticks(loop.settling_s):
            raise ConfigError(f"trial_s leaves no tick after the first {loop.settling_s:g} s")
        cost_s = trial_cost_s(config, spec.trial_s)
        share_s = SHARE_OF_MAP * PulseMap(MapSpec(), grid, config).planned_s
        budget_s = spec.budget_s or max(share_s, FEWEST_TRIALS * cost_s)
        self._trials = trials_within(budget_s, cost_s, FEWEST_TRIALS)
        self._spec, self._grid = spec, grid
        self.planned_s = self._trials * cost_s

    def run(self, runner: EpisodeRunner) -> Controller:
        spec, grid = self._spec, self._grid
        penalises = spec.scheme == "reward-penalty"
        automaton = Automaton(self._ceilings(), search_rng(runner), penalises=penalises)
        teacher = automaton.teacher
        for trials_left in range(self._trials, 0, -1):
            # One short trial can be luck, so the last ones check the favourite.
            owed = CONFIRMATIONS - teacher.trials[teacher.favourite]
            if owed <= 0 and automaton.contenders.sum() == 1:
                break
            is_check = owed > 0 and trials_left <= CONFIRMATIONS
            option = teacher.favourite if is_check else automaton.choose()
            episode = try_out(runner, grid.trains[option], "automaton", spec.trial_s)
            if (rating := grid.utility(option, episode.metrics)) is not None:
                automaton.learn(option, rating)
        if not teacher.trials.any():
            raise RigError("No trial of the automaton had a tick that could be scored")
        return grid.trains[teacher.favourite]

    def _ceilings(self) -> list[float]:
        """A train's command is known beforehand, and with it the best rating that it can get."""
        options = range(len(self._grid.trains))
        if not self._spec.skip_dearer:
            return [math.inf for _ in options]
        return [self._grid.utility(option, _FLAWLESS) or 0.0 for option in options]
