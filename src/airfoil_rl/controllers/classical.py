"""The controllers that a learned policy has to beat. Each object serves one episode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.rows import Floats, Rows


@dataclass
class Safe(Controller):
    """Keeps every actuator at its safe value."""

    commands: Sequence[float]

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        return self.commands

    def describe(self) -> dict[str, Any]:
        return {"kind": "off"}


@dataclass
class Steady(Controller):
    volts: float

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        return [self.volts]

    def describe(self) -> dict[str, Any]:
        return {"kind": "steady", "volts": float(self.volts)} if self.volts else {"kind": "off"}


@dataclass
class Pulsed(Controller):
    """A square wave in whole ticks, which begins with a pulse."""

    period_ticks: int
    on_ticks: int
    rate_hz: float
    volts: float
    low_volts: float = 0.0

    @classmethod
    def nearest(
        cls, frequency_hz: float, duty: float, rate_hz: float, volts: float, low_volts: float = 0.0
    ) -> "Pulsed":
        """The nearest wave that the loop can make: at least one tick on, and one off."""
        period_ticks = max(2, _round_half_up(rate_hz / frequency_hz))
        on_ticks = min(max(1, _round_half_up(duty * period_ticks)), period_ticks - 1)
        return cls(period_ticks, on_ticks, rate_hz, volts, low_volts)

    @property
    def frequency_hz(self) -> float:
        return self.rate_hz / self.period_ticks

    @property
    def duty(self) -> float:
        return self.on_ticks / self.period_ticks

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        return [self.volts if step % self.period_ticks < self.on_ticks else self.low_volts]

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "pulsed",
            "frequency_hz": self.frequency_hz,
            "duty": self.duty,
            "volts": float(self.volts),
            "low_volts": float(self.low_volts),
        }


@dataclass(frozen=True)
class ScoredTap:
    """Where a feedback controller finds its Cp, and how often."""

    column: int
    rate_hz: float

    def cp(self, rows: Rows) -> float:
        return float(rows["signal"][-1, self.column])


@dataclass
class ProportionalIntegral(Controller):
    """Blows harder the further Cp is below its target.

    Against windup, the integral stays within the valve's range, and stands still while any
    limit (range, slew or time at full command) keeps the valve from following it.
    """

    tap: ScoredTap
    max_volts: float
    kp: float
    ki: float
    target_cp: float

    def __post_init__(self) -> None:
        self.history_ticks = 1
        self._integral_volts = self._wanted_volts = 0.0

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        error = self.target_cp - self.tap.cp(rows)
        if not math.isfinite(error):
            return [0.0]
        withheld_volts = self._wanted_volts - float(rows["command"][-2, 0])
        # Rows are float32, so a command that was applied in full still differs a little.
        if abs(withheld_volts) < 1e-4 or withheld_volts * error < 0:
            gained_volts = self.ki * error / self.tap.rate_hz
            self._integral_volts = self._in_range(self._integral_volts + gained_volts)
        self._wanted_volts = self.kp * error + self._integral_volts
        return [self._in_range(self._wanted_volts)]

    def _in_range(self, volts: float) -> float:
        return min(max(volts, 0.0), self.max_volts)

    def describe(self) -> dict[str, Any]:
        return {"kind": "pi", "kp": self.kp, "ki": self.ki, "target_cp": self.target_cp}


@dataclass
class TriggeredPulses(Controller):
    """Fires one pulse, and waits out a gap, whenever Cp is below the trigger."""

    tap: ScoredTap
    trigger_cp: float
    pulse_ticks: int
    gap_ticks: int
    volts: float

    def __post_init__(self) -> None:
        self._fired_at = -math.inf

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        is_armed = step - self._fired_at >= self.pulse_ticks + self.gap_ticks
        if is_armed and self.tap.cp(rows) < self.trigger_cp:
            self._fired_at = step
        return [self.volts if step - self._fired_at < self.pulse_ticks else 0.0]

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "threshold",
            "trigger_cp": self.trigger_cp,
            "pulse_s": self.pulse_ticks / self.tap.rate_hz,
            "gap_s": self.gap_ticks / self.tap.rate_hz,
            "volts": float(self.volts),
        }


@dataclass(eq=False)
class Waveform(Controller):
    """Logged commands, played without feedback, and from the start again when they run out."""

    volts: Floats
    source: str

    def act(self, rows: Rows, step: int) -> Sequence[float]:
        return [float(self.volts[step % len(self.volts)])]

    def describe(self) -> dict[str, Any]:
        return {"kind": "waveform", "source": self.source}


def _round_half_up(value: float) -> int:
    return math.floor(value + 0.5)
