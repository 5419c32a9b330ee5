"""Learning control of flow separation on a wind-tunnel wing.

The names below load on first use, so that the command line and the control process start fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airfoil_rl.config.loading import load_config as load_config
    from airfoil_rl.errors import AirfoilError as AirfoilError
    from airfoil_rl.workflows.baselines.baseline import baseline as baseline
    from airfoil_rl.workflows.bringup.check import check as check
    from airfoil_rl.workflows.bringup.init import init as init
    from airfoil_rl.workflows.bringup.sensors import calibrate_sensors as calibrate_sensors
    from airfoil_rl.workflows.bringup.shut import shut as shut
    from airfoil_rl.workflows.bringup.valve import calibrate_valve as calibrate_valve
    from airfoil_rl.workflows.bringup.zero import calibrate_zero as calibrate_zero
    from airfoil_rl.workflows.evaluate import evaluate as evaluate
    from airfoil_rl.workflows.export import export as export
    from airfoil_rl.workflows.hold import hold as hold
    from airfoil_rl.workflows.operator import Operator as Operator
    from airfoil_rl.workflows.replay import replay as replay
    from airfoil_rl.workflows.report import report as report
    from airfoil_rl.workflows.sweeps.sweep import sweep as sweep
    from airfoil_rl.workflows.training.resume import resume as resume
    from airfoil_rl.workflows.training.train import train as train
    from airfoil_rl.workflows.twin.identify import identify as identify

_HOMES = {
    "AirfoilError": "errors",
    "load_config": "config.loading",
    "Operator": "workflows.operator",
    "init": "workflows.bringup.init",
    "shut": "workflows.bringup.shut",
    "check": "workflows.bringup.check",
    "calibrate_zero": "workflows.bringup.zero",
    "calibrate_sensors": "workflows.bringup.sensors",
    "calibrate_valve": "workflows.bringup.valve",
    "baseline": "workflows.baselines.baseline",
    "train": "workflows.training.train",
    "evaluate": "workflows.evaluate",
    "hold": "workflows.hold",
    "replay": "workflows.replay",
    "report": "workflows.report",
    "sweep": "workflows.sweeps.sweep",
    "identify": "workflows.twin.identify",
    "export": "workflows.export",
    "resume": "workflows.training.resume",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
