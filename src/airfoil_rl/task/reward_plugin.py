"""A lab's own reward function.

Runs and policies carry their config, and may come from anyone. So naming a function is not enough
to run it: `enable_plugin` must be called first, and only for a config that the user gave.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from airfoil_rl.config.installed import load_plugin
from airfoil_rl.errors import AirfoilError
from airfoil_rl.settings import Config
from airfoil_rl.task.rows import Floats, Rows, row_dtype
from airfoil_rl.task.settings import DiscreteReward, PluginReward

GROUP = "airfoil_rl.rewards"
_TRIAL_CP = np.linspace(-2, 0.2, 12)

_enabled: dict[str, Callable[..., Any]] = {}
"""By the whole of the reward's settings, so that a file cannot bring options of its own."""


class RewardError(AirfoilError):
    """A reward plug-in that failed, or that nobody asked to run."""


class Ticks(NamedTuple):
    """What a reward function gets. Each array has one value per tick."""

    cp: dict[float, Floats]
    """By the tap's x/c: Cp at the first reading after the command."""
    volts: Floats
    """The command."""
    previous_volts: Floats
    """The command one tick earlier."""


def enable_plugin(config: Config) -> None:
    """If the user's own config names a function, load it and try it on made-up ticks."""
    reward, taps = config.reward, config.rig.tap_positions
    if not isinstance(reward, PluginReward):
        return
    _enabled[reward.model_dump_json()] = load_plugin(GROUP, reward.name)
    cp, volts = np.meshgrid(_TRIAL_CP, np.array([0, 1, 0.5, 0]) * config.limits.max_volts)
    rows = np.zeros(cp.size, row_dtype(len(taps)))
    # Suction grows towards the leading edge.
    rows["cp"], rows["volts"] = cp.reshape(-1, 1) - (1 - np.array(taps)) / 10, volts.ravel()
    # The learner scores rows in whatever cuts they arrive, and must agree with the log.
    whole, part = (plugin_merit(cut, taps, reward) for cut in (rows, rows[10:30]))
    if not np.allclose(whole[11:29], part[1:], rtol=1e-4, atol=1e-6):
        raise RewardError(
            f"The reward plug-in {reward.name!r} must score each tick by that tick's values alone"
        )


def without_plugin(config: Config) -> Config:
    """A config from a run or policy, with the paper's reward in place of any code that it names."""
    reward = config.reward
    if not isinstance(reward, PluginReward):
        return config
    paper = DiscreteReward(tap=reward.tap, threshold_cp=reward.threshold_cp)
    return config.model_copy(update={"reward": paper})


def plugin_merit(rows: Rows, rig_taps: Sequence[float], reward: PluginReward) -> Floats:
    """The function's value for every row but the last; NaN before the first good reading."""
    merit = np.full(max(len(rows) - 1, 0), np.nan, np.float32)
    cp, volts = rows["cp"][1:], rows["volts"][:-1]
    if (read := np.isfinite(cp).all(axis=1)).any():
        previous_volts = np.concatenate((volts[:1], volts[:-1]))
        by_tap = dict(zip(rig_taps, cp[read].T, strict=True))
        merit[read] = _call(reward, Ticks(by_tap, volts[read], previous_volts[read]))
    return merit


def _call(reward: PluginReward, ticks: Ticks) -> Floats:
    plugin = f"The reward plug-in {reward.name!r}"
    if not (function := _enabled.get(reward.model_dump_json())):
        raise RewardError(f"{plugin} was not run, since no config of yours names it")
    try:
        with np.errstate(all="ignore"):
            merit = np.asarray(function(ticks, **reward.options), np.float32)
    except (Exception, SystemExit) as error:  # A lab's code may raise anything.
        raise RewardError(f"{plugin} failed on the taps {list(ticks.cp)}: {error!r}") from error
    if merit.shape != ticks.volts.shape:
        raise RewardError(
            f"{plugin} must return one number per tick, "
            f"but gave the shape {merit.shape} for {len(ticks.volts)} ticks"
        )
    if not np.isfinite(merit).all():
        at = np.isfinite(merit).argmin()
        raise RewardError(
            f"{plugin} gave {merit[at]} for {ticks.volts[at]:.3g} V "
            f"and Cp {ticks.cp[reward.tap][at]:.3g} at x/c {reward.tap:g}"
        )
    return merit
