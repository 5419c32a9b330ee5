"""What a policy sees at a tick."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.settings import Task


class Observer:
    """Stacks Cp[t-4..t], oldest first and tap by tap within a step, then volts[t-5..t-1].

    The values are raw: Cp and volts, unscaled.
    """

    def __init__(self, task: Task, rig_taps: Sequence[float]) -> None:
        seen = task.observation
        lags = task.step_ticks * np.arange(seen.history_steps)[::-1]
        self._cp_lags = np.repeat(lags, len(seen.taps))
        self._cp_columns = np.tile([rig_taps.index(tap) for tap in seen.taps], seen.history_steps)
        self._volts_lags = lags + task.step_ticks if seen.past_commands else lags[:0]

    def __call__(self, rows: Rows, at: int | NDArray[np.intp]) -> Floats:
        """The observation at one index, or a row of one for each of several indices.

        Each index needs `task.history_ticks` rows before it.
        """
        now = np.asarray(at)[..., None]
        cp = rows["cp"][now - self._cp_lags, self._cp_columns]
        return np.concatenate((cp, rows["volts"][now - self._volts_lags]), axis=-1)
