"""Plays a fixed list of commands on one actuator, for checks and calibrations."""

from collections.abc import Sequence
from typing import Any

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.channels import Actuator, Channels
from airfoil_rl.task.rows import Rows


class CommandTable(Controller):
    """One command per tick, and the last one from then on. The other actuators stay safe."""

    def __init__(
        self,
        channels: Channels,
        driven: Actuator,
        commands: Sequence[float],
        description: dict[str, Any],
    ) -> None:
        self._description = description
        self._table = [
            [command if each == driven else each.safe for each in channels.actuators]
            for command in commands
        ]

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        return self._table[min(step, len(self._table) - 1)]

    def describe(self) -> dict[str, Any]:
        return self._description
