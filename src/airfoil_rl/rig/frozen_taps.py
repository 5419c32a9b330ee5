"""Tells a sensor that has stopped from one that is only quiet or coarse."""

import math
from collections.abc import Sequence

from airfoil_rl.errors import FlowError
from airfoil_rl.rig.faults import FEWEST_FAULTY_TICKS
from airfoil_rl.settings import Config

QUIET_PATIENCE = 25
"""How many times longer than `limits.frozen_s` a quiet tap may stand still."""
ROUNDING_PA = 1e-4
JITTER_TICKS = 20
JITTER_MOST_COUNTS = 3
QUIET_JITTER = 0.45
"""A last digit that flickers now and then stays under this; noise of one count gives about 1."""


class _Tap:
    """How one tap has been moving, and for how long it has not."""

    def __init__(self, long_ticks: float) -> None:
        self.repeats = self._repeats_since_blowing = 0
        self.changed_tick = -1
        """When it last moved."""
        self._long_ticks = long_ticks
        self._has_rested = False
        """Whether it has ever stood still for long, and then moved again."""
        self._last_pa: float | None = None
        self._step_pa = 0.0
        self._count_pa = math.inf
        """The finest step so far."""
        self._jitter = 0.0
        """Recent changes of direction per tick, each weighed by its size in counts."""
        self._crept = False

    def record(self, tick: int, pressure_pa: float, blowing: bool) -> None:
        step_pa = 0.0 if self._last_pa is None else pressure_pa - self._last_pa
        self._last_pa = pressure_pa
        self._jitter *= 1 - 1 / JITTER_TICKS
        if not step_pa:
            self.repeats += 1
            self._repeats_since_blowing += blowing or self._repeats_since_blowing > 0
            return
        self._count_pa = max(min(self._count_pa, abs(step_pa)), ROUNDING_PA)
        counts = round(abs(step_pa) / self._count_pa)
        if step_pa * self._step_pa < 0:
            self._jitter += min(counts, JITTER_MOST_COUNTS) / JITTER_TICKS
        self._has_rested |= self.repeats >= self._long_ticks
        self._crept = counts <= 1 and (self._has_rested or self._jitter < QUIET_JITTER)
        self._step_pa, self.repeats, self.changed_tick = step_pa, 0, tick

    @property
    def unexplained_repeats(self) -> int:
        """Leaves out those that a steady flow explains, in a tap that shows no noise."""
        if not self._step_pa:
            return self._repeats_since_blowing
        return 0 if self._crept else self.repeats


class FrozenTaps:
    """A tap that stops dead is frozen. One that creeps to a halt may only be coarse or quiet."""

    def __init__(self, config: Config, sensors_name: str) -> None:
        frozen_s = None if config.rig.kind != "hardware" else config.limits.frozen_s
        self._most_ticks = (
            max(FEWEST_FAULTY_TICKS, config.loop.ticks(frozen_s)) if frozen_s else math.inf
        )
        self._rate_hz = config.loop.rate_hz
        self._sensors_name = sensors_name
        self._names = [f"the tap at x/c {position:g}" for position in config.rig.tap_positions]
        self._taps = [_Tap(self._most_ticks / 2) for _ in self._names]
        self._pitot = _Tap(self._most_ticks / 2)

    def record(
        self, tick: int, pressure_pa: Sequence[float], pitot_pa: float | None, blowing: bool
    ) -> None:
        if math.isinf(self._most_ticks):
            return
        for name, tap, now_pa in zip(self._names, self._taps, pressure_pa, strict=True):
            tap.record(tick, now_pa, blowing)
            self._judge(name, tap)
        if pitot_pa is not None:
            # Blowing gives a pitot no reason to move.
            self._pitot.record(tick, pitot_pa, blowing=False)
            self._judge("the pitot", self._pitot)

    def _judge(self, name: str, tap: _Tap) -> None:
        if max(tap.unexplained_repeats, tap.repeats / QUIET_PATIENCE) >= self._most_ticks:
            raise FlowError(
                f"{self._sensors_name}: {name} is frozen, or clipped at the end of its range "
                f"(for {tap.repeats / self._rate_hz:g} s)",
                tap.changed_tick + 1,
            )
