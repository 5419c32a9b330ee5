"""Reads format version 1, whose files describe themselves only through their config.

Such a rig had upper-surface taps and one valve. The config is taken as plain data here, so that
later changes to the settings cannot make these files unreadable.
"""

from typing import Any

from airfoil_rl.task.channels import Actuator, Channels, Signal
from airfoil_rl.task.settings import Task
from airfoil_rl.task.setup import Setup

_ZERO_MAX_DRIFT_C = 3


def task_of_version_1(task: dict[str, Any]) -> Task:
    return Task(
        rate_hz=task["rate_hz"],
        observation=task["observation"],
        reward=task["reward"],
        signals=tuple(map(Signal.tap, task["observation"]["taps"])),
        actuators=(Actuator(max=task["max_volts"]),),
    )


def setup_of_version_1(config: dict[str, Any]) -> Setup:
    rig, limits = config["rig"], config["limits"]
    has_devices = rig["kind"] == "hardware"
    taps = [tap["x_over_c"] for tap in rig["sensors"]["taps"]] if has_devices else rig["taps"]
    valve = Actuator(
        max=limits["max_volts"],
        slew_per_s=limits["slew_volts_per_s"],
        full_command_s=limits["full_command_s"],
    )
    pace = {"rate_hz": config["loop"]["rate_hz"], "max_volts": valve.max}
    return Setup(
        channels=Channels(signals=tuple(map(Signal.tap, taps)), actuators=(valve,)),
        task=task_of_version_1(config | pace),
        wing=config["wing"],
        rig_kind=rig["kind"],
        simulated=rig["emulated"] if has_devices else True,
        seed=config["seed"],
        zero_max_drift_c=rig.get("zero_max_drift_c", _ZERO_MAX_DRIFT_C) if has_devices else None,
    )
