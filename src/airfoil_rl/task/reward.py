"""The reward that each tick's commands earned."""

import warnings

import numpy as np

from airfoil_rl.task.channels import Channels
from airfoil_rl.task.reward_plugin import RewardError, plugin_merit
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.settings import PluginReward, Reward


def rewards(rows: Rows, channels: Channels, reward: Reward) -> Floats:
    """reward[t], from signal[t+1] and command[t], for every row but the last."""
    if isinstance(reward, PluginReward):
        merit = plugin_merit(rows, channels, reward)
    else:
        merit = reward.merit(lambda name: rows["signal"][1:, channels.columns[name]])
    effort = abs(rows["command"][:-1] - np.array(channels.safe, np.float32))
    air_cost = reward.air_penalty * (effort**reward.air_exponent).sum(axis=1)
    return np.asarray(merit - air_cost, dtype=np.float32)


def loggable_rewards(rows: Rows, channels: Channels, reward: Reward) -> Floats:
    """The same, but NaN if a plug-in cannot give them: the episode must still be saved."""
    try:
        return rewards(rows, channels, reward)
    except RewardError as error:
        warnings.warn(f"{error}. The episode is saved with NaN rewards.", stacklevel=1)
        return np.full(len(rows) - 1, np.nan, np.float32)
