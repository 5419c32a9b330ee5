"""Bounds on every command, whoever asked for it."""

import math

from airfoil_rl.settings import Limits

FULL_COMMAND_SHARE = 0.95


class Limiter:
    def __init__(self, limits: Limits, rate_hz: float) -> None:
        self._max_volts = limits.max_volts
        self._slew_volts = (limits.slew_volts_per_s or math.inf) / rate_hz
        self._most_full_ticks = (
            max(1, round(limits.full_command_s * rate_hz)) if limits.full_command_s else math.inf
        )
        self._volts = 0.0
        self._full_ticks = 0
        self._cooling_ticks = 0

    def limit(self, requested_volts: float) -> float:
        """The command to apply at this tick."""
        if self._full_ticks >= self._most_full_ticks:
            self._cooling_ticks = int(self._most_full_ticks)
        if self._cooling_ticks or not math.isfinite(requested_volts):
            return self.shut()
        wanted = min(max(requested_volts, 0.0), self._max_volts)
        self._volts = min(
            max(wanted, self._volts - self._slew_volts), self._volts + self._slew_volts
        )
        self.hold()
        return self._volts

    def hold(self) -> None:
        """Count a tick at the present command."""
        is_full = self._volts > FULL_COMMAND_SHARE * self._max_volts
        self._full_ticks = self._full_ticks + 1 if is_full else 0

    def shut(self) -> float:
        """0 V at this tick, whatever the slew limit."""
        self._volts, self._full_ticks = 0.0, 0
        self._cooling_ticks = max(0, self._cooling_ticks - 1)
        return self._volts
