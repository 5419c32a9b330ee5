"""What the searches for a good baseline share: how a trial is run, and how it is rated."""

import math
from abc import ABC, abstractmethod
from copy import deepcopy

import numpy as np

from airfoil_rl.controllers.base import Controller
from airfoil_rl.errors import ConfigError
from airfoil_rl.runtime.episode_runner import EpisodeRunner, derive_seed
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.metrics import GOOD_ATTACHED_FRACTION, Metrics
from airfoil_rl.task.settings import DiscreteReward


class Search(ABC):
    """A way to pick one controller on the rig. Making one checks it against the config."""

    name: str
    planned_s: float
    """The most tunnel time that it takes, rests included."""

    @abstractmethod
    def run(self, runner: EpisodeRunner) -> Controller:
        """Try controllers at the present condition, and return the winner."""


def try_out(
    runner: EpisodeRunner, controller: Controller, kind: str, duration_s: float | None = None
) -> Episode:
    """Run one episode on a copy, so that no state is carried into the next."""
    return runner.run_episode(deepcopy(controller), kind, duration_s=duration_s)


def search_rng(runner: EpisodeRunner) -> np.random.Generator:
    return np.random.default_rng(derive_seed(runner.config.seed, runner.recorder.next_number))


def trial_cost_s(config: Config, duration_s: float) -> float:
    """Tunnel time of one episode: its rest, its active ticks and its closing reading."""
    loop = config.loop
    lead_in_ticks = max(loop.ticks(loop.rest_s), config.task.history_ticks)
    return (lead_in_ticks + loop.ticks(duration_s) + 1) / loop.rate_hz


def trials_within(budget_s: float, cost_s: float, fewest: int) -> int:
    trials = int(budget_s / cost_s + 1e-9)
    if trials < fewest:
        raise ConfigError(
            f"a budget of {budget_s:g} s is too small: {fewest} trials with their rests "
            f"need {math.ceil(fewest * cost_s)} s"
        )
    return trials


def utility(
    metrics: Metrics, config: Config, least_attached: float = GOOD_ATTACHED_FRACTION
) -> float | None:
    """The rating of an outcome; None if no tick could be scored.

    With the discrete reward, attached flow rates from 0.5 to 1 by the command that it saves, and
    separated flow below 0.5 by how often it was attached. With any other, it is the mean reward.
    """
    if not isinstance(config.reward, DiscreteReward):
        return metrics.mean_reward
    if metrics.attached_fraction is None or metrics.command_fraction is None:
        return None
    if metrics.surely_attached_fraction < least_attached:
        return metrics.surely_attached_fraction / 2
    return 1 - metrics.command_fraction / 2
