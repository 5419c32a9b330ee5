"""What a policy sees at a tick."""

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.channels import Channels
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.settings import Task


class Observer:
    """Stacks the signals of steps t-4 to t, then the commands of steps t-5 to t-1, unscaled.

    The oldest step comes first. Within a step come the taps and then the other signals, in the
    order of `observation`; or the actuators, in the rig's order.
    """

    def __init__(self, task: Task, channels: Channels) -> None:
        seen, steps = task.observation, task.observation.history_steps
        lags = task.step_ticks * np.arange(steps)[::-1]
        self._signal_lags = np.repeat(lags, len(seen.names))
        self._signal_columns = np.tile([channels.columns[name] for name in seen.names], steps)
        actuators = len(task.actuators) * seen.past_commands
        self._command_lags = np.repeat(lags + task.step_ticks, actuators)
        self._command_columns = np.tile(np.arange(actuators), steps)

    def __call__(self, rows: Rows, at: int | NDArray[np.intp]) -> Floats:
        """The observation at one index, or a row of one for each of several indices.

        Each index needs `task.history_ticks` rows before it.
        """
        now = np.asarray(at)[..., None]
        signals = rows["signal"][now - self._signal_lags, self._signal_columns]
        commands = rows["command"][now - self._command_lags, self._command_columns]
        return np.concatenate((signals, commands), axis=-1)
