"""Learning control of flow separation on a wind-tunnel wing.

The names below load on first use, so that the command line and the control process start fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airfoil_rl.config.loading import load_config as load_config
    from airfoil_rl.errors import AirfoilError as AirfoilError
    from airfoil_rl.workflows.baseline import baseline as baseline
    from airfoil_rl.workflows.bench import Operator as Operator
    from airfoil_rl.workflows.calibrate_sensors import calibrate_sensors as calibrate_sensors
    from airfoil_rl.workflows.calibrate_valve import calibrate_valve as calibrate_valve
    from airfoil_rl.workflows.calibrate_zero import calibrate_zero as calibrate_zero
    from airfoil_rl.workflows.check import check as check
    from airfoil_rl.workflows.evaluate import evaluate as evaluate
    from airfoil_rl.workflows.export import export as export
    from airfoil_rl.workflows.hold import hold as hold
    from airfoil_rl.workflows.identify import identify as identify
    from airfoil_rl.workflows.init import init as init
    from airfoil_rl.workflows.replay import replay as replay
    from airfoil_rl.workflows.report import report as report
    from airfoil_rl.workflows.shut import shut as shut
    from airfoil_rl.workflows.sweep import sweep as sweep
    from airfoil_rl.workflows.train import resume as resume
    from airfoil_rl.workflows.train import train as train

_HOMES = {
    "AirfoilError": "errors",
    "load_config": "config.loading",
    "Operator": "workflows.bench",
    "init": "workflows.init",
    "shut": "workflows.shut",
    "check": "workflows.check",
    "calibrate_zero": "workflows.calibrate_zero",
    "calibrate_sensors": "workflows.calibrate_sensors",
    "calibrate_valve": "workflows.calibrate_valve",
    "baseline": "workflows.baseline",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "hold": "workflows.hold",
    "replay": "workflows.replay",
    "report": "workflows.report",
    "sweep": "workflows.sweep",
    "identify": "workflows.identify",
    "export": "workflows.export",
    "resume": "workflows.train",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
