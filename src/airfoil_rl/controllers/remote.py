"""Applies the actions of an agent in another process, for as long as they are fresh."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.rows import Rows


class Action(NamedTuple):
    number: int
    """Rises with each action, and is logged as the `policy_version` of the ticks that apply it."""
    commands: Sequence[float]


class RemoteController(Controller):
    """Holds each action for at most `fresh_ticks`. Those up to `last_number` are from before."""

    def __init__(self, last_number: int, fresh_ticks: int, actuators: int) -> None:
        # No request at all makes an actuator safe at once; its safe value would obey a slew limit.
        self._no_request = [math.nan] * actuators
        self._action = Action(last_number, self._no_request)
        self._fresh_ticks = fresh_ticks
        self._first_step: int | None = None

    def receive(self, update: Action) -> None:
        if update.number > self._action.number:
            self._action, self._first_step = update, None
            self.policy_version = update.number

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        if self._first_step is None:
            self._first_step = step
        is_fresh = step - self._first_step < self._fresh_ticks
        return self._action.commands if is_fresh else self._no_request

    def describe(self) -> dict[str, Any]:
        return {"kind": "remote", "fresh_ticks": self._fresh_ticks}
