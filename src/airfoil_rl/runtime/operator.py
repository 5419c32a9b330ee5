"""Who watches a run, and who sets the tunnel for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from airfoil_rl.errors import ConfigError
from airfoil_rl.runtime.status import Watcher
from airfoil_rl.settings import Config
from airfoil_rl.task.flow import Flow


@dataclass(frozen=True)
class Operator:
    """The people and displays around a run."""

    watchers: Sequence[Watcher] = ()
    confirm: Callable[[Flow], bool] | None = None
    """On hardware: asks for a new condition to be set, and returns whether it was."""

    def check_can_set(self, config: Config, flows: Sequence[Flow]) -> None:
        """Refuse, before anything opens, conditions that this rig or operator cannot give."""
        for flow in flows:
            if problem := config.rig.flow_problem(flow):
                raise ConfigError(f"Cannot run at {flow}: {problem}")
            if config.rig.devices and flow != config.flow and not self.confirm:
                raise ConfigError(f"Someone must set the tunnel to {flow}: give `confirm`")
