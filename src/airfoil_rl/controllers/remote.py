"""Applies the actions of an agent in another process, for as long as they are fresh."""

import math
from typing import Any, NamedTuple

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.rows import Rows


class Action(NamedTuple):
    number: int
    """Rises with each action, and is logged as the `policy_version` of the ticks that apply it."""
    volts: float


class RemoteController(Controller):
    """Holds each action for at most `fresh_ticks`. Those up to `last_number` are from before."""

    def __init__(self, last_number: int, fresh_ticks: int) -> None:
        self._action = Action(last_number, math.nan)
        self._fresh_ticks = fresh_ticks
        self._first_step: int | None = None

    def receive(self, update: Action) -> None:
        if update.number > self._action.number:
            self._action, self._first_step = update, None
            self.policy_version = update.number

    def act(self, rows: Rows, step: int) -> float:
        if self._first_step is None:
            self._first_step = step
        # No request at all shuts the valve at once, where one of 0 V would obey the slew limit.
        return self._action.volts if step - self._first_step < self._fresh_ticks else math.nan

    def describe(self) -> dict[str, Any]:
        return {"kind": "remote", "fresh_ticks": self._fresh_ticks}
