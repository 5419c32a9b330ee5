"""Learning control of flow separation on a wind-tunnel wing.

The names below load on first use, so that the command line and the control process start fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airfoil_rl.config.loading import load_config as load_config
    from airfoil_rl.errors import AirfoilError as AirfoilError
    from airfoil_rl.workflows.evaluate import evaluate as evaluate
    from airfoil_rl.workflows.replay import replay as replay
    from airfoil_rl.workflows.train import resume as resume
    from airfoil_rl.workflows.train import train as train

_HOMES = {
    "AirfoilError": "errors",
    "load_config": "config.loading",
    "evaluate": "workflows.evaluate",
    "replay": "workflows.replay",
    "resume": "workflows.train",
    "train": "workflows.train",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
