"""The reward that each tick's command earned."""

from collections.abc import Sequence

import numpy as np

from airfoil_rl.config.task import ContinuousReward, Reward
from airfoil_rl.task.rows import Floats, Rows


def rewards(rows: Rows, rig_taps: Sequence[float], reward: Reward) -> Floats:
    """reward[t], from Cp[t+1] and volts[t], for every row but the last."""
    next_cp = rows["cp"][1:, rig_taps.index(reward.tap)]
    if isinstance(reward, ContinuousReward):
        merit = -np.abs(next_cp - reward.target_cp)
    else:
        merit = next_cp > reward.threshold_cp
    air_cost = reward.air_penalty * rows["volts"][:-1] ** reward.air_exponent
    return np.asarray(merit - air_cost, dtype=np.float32)
