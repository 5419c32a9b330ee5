"""Made-up rows, and controllers whose commands are known in advance."""

import numpy as np

from airfoil_rl.controllers.base import Controller
from airfoil_rl.settings import Config
from airfoil_rl.task.channels import Actuator, Channels, Signal
from airfoil_rl.task.rows import Stage, row_dtype


def tap_channels(*taps, valves=1):
    """Those of a rig with nothing but taps and 0-5 V valves."""
    names = ["valve"] if valves == 1 else [f"valve{number}" for number in range(valves)]
    actuators = [Actuator(name=name) for name in names]
    return Channels(signals=[Signal.tap(tap) for tap in taps], actuators=actuators)


def one_tap_setup(**settings):
    """The paper's task, or another, on nothing but the tap at x/c 0.9 and one valve."""
    config = Config.model_validate({"observation": {"taps": [0.9]}} | settings)
    return config.setup.model_copy(update={"channels": tap_channels(0.9)})


def make_rows(signals, commands):
    """Each takes a column per channel, or a plain list for a single one."""
    signals, commands = (np.reshape(each, (len(commands), -1)) for each in (signals, commands))
    any_taps = np.linspace(0, 1, signals.shape[1]).tolist()
    rows = np.zeros(len(commands), row_dtype(tap_channels(*any_taps, valves=commands.shape[1])))
    rows["tick"] = np.arange(len(rows))
    rows["signal"], rows["command"], rows["stage"] = signals, commands, Stage.ACTIVE
    rows["valid"] = rows["signal_valid"] = 1
    return rows


class Scripted(Controller):
    """Requests the given commands in turn, then 0. An exception among them is raised."""

    def __init__(self, *commands):
        self.commands = commands

    def act(self, rows, step):
        request = self.commands[step] if step < len(self.commands) else 0.0
        if isinstance(request, Exception):
            raise request
        return np.atleast_1d(request).tolist()

    def describe(self):
        return {"kind": "scripted"}
