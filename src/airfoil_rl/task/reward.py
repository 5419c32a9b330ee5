"""The reward that each tick's command earned."""

import warnings
from collections.abc import Sequence

import numpy as np

from airfoil_rl.task.reward_plugin import RewardError, plugin_merit
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.settings import ContinuousReward, PluginReward, Reward


def rewards(rows: Rows, rig_taps: Sequence[float], reward: Reward) -> Floats:
    """reward[t], from Cp[t+1] and volts[t], for every row but the last."""
    next_cp = rows["cp"][1:, rig_taps.index(reward.tap)]
    if isinstance(reward, PluginReward):
        merit = plugin_merit(rows, rig_taps, reward)
    elif isinstance(reward, ContinuousReward):
        merit = -np.abs(next_cp - reward.target_cp)
    else:
        merit = (next_cp > reward.threshold_cp).astype(np.float32)
    air_cost = reward.air_penalty * rows["volts"][:-1] ** reward.air_exponent
    return np.asarray(merit - air_cost, dtype=np.float32)


def loggable_rewards(rows: Rows, rig_taps: Sequence[float], reward: Reward) -> Floats:
    """The same, but NaN if a plug-in cannot give them: the episode must still be saved."""
    try:
        return rewards(rows, rig_taps, reward)
    except RewardError as error:
        warnings.warn(f"{error}. The episode is saved with NaN rewards.", stacklevel=1)
        return np.full(len(rows) - 1, np.nan, np.float32)
