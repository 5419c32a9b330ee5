"""Tells a sensor that has stopped from one that is only quiet or coarse."""

import math
from collections.abc import Sequence

from airfoil_rl.errors import FlowError
from airfoil_rl.rig.faults import FEWEST_FAULTY_TICKS
from airfoil_rl.settings import Config

QUIET_PATIENCE = 25
"""How many times longer than `limits.frozen_s` a quiet tap may stand still."""
ROUNDING_PA, ROUNDING_SHARE = 1e-4, 1e-6
"""A smaller step is no count: in a pressure, and as a share of any other signal's value."""
JITTER_TICKS = 20
JITTER_MOST_COUNTS = 3
QUIET_JITTER = 0.45
"""A last digit that flickers now and then stays under this; noise of one count gives about 1."""


class _Input:
    """How one input has been moving, and for how long it has not."""

    def __init__(
        self,
        name: str,
        long_ticks: float,
        *,
        feels_wind: bool = True,
        may_rest: bool = False,
        is_main: bool = False,
    ) -> None:
        """One that `may_rest`, such as an angle, is frozen only if it stops dead out of noise."""
        self.name, self._feels_wind, self.may_rest = name, feels_wind, may_rest
        self._is_main = is_main
        self.repeats = self._repeats_since_acting = 0
        self.changed_tick = -1
        """When it last moved."""
        self._long_ticks = long_ticks
        self._rested_at: float | None = None
        """Where it first stood still for long, and then moved again."""
        self._last: float | None = None
        self._step = 0.0
        self._count = math.inf
        """The finest step so far."""
        self._jitter = 0.0
        """Recent changes of direction per tick, each weighed by its size in counts."""
        self._crept = False

    def record(self, tick: int, value: float, acting: bool) -> None:
        last, self._last = self._last, value
        step = 0.0 if last is None else value - last
        self._jitter *= 1 - 1 / JITTER_TICKS
        if not step:
            self.repeats += 1
            self._repeats_since_acting += acting or self._repeats_since_acting > 0
            return
        rounding = ROUNDING_PA if self._feels_wind else ROUNDING_SHARE * abs(value)
        self._count = max(min(self._count, abs(step)), rounding)
        counts = round(abs(step) / self._count)
        if step * self._step < 0:
            self._jitter += min(counts, JITTER_MOST_COUNTS) / JITTER_TICKS
        if self._rested_at is None and self.repeats >= self._long_ticks:
            self._rested_at = last
        is_quiet = self._rested_at is not None or self._jitter < QUIET_JITTER
        self._crept = is_quiet and (counts <= 1 or self.may_rest)
        self._step, self.repeats, self.changed_tick = step, 0, tick

    @property
    def is_at_rest(self) -> bool:
        """As a flow meter is at 0 whenever its valve is shut, and until that first opens."""
        is_untried = not (self._is_main or self._step or self._repeats_since_acting)
        return not self._feels_wind and self._last == (0 if is_untried else self._rested_at)

    @property
    def unexplained_repeats(self) -> int:
        """Leaves out those that a steady flow explains, in a tap that shows no noise."""
        if not self._step:
            return self._repeats_since_acting
        return 0 if self._crept else self.repeats


class FrozenInputs:
    """A tap that stops dead is frozen. One that creeps to a halt may only be coarse or quiet."""

    def __init__(self, config: Config, sensors_name: str) -> None:
        frozen_s = None if config.rig.kind != "hardware" else config.limits.frozen_s
        self._most_ticks = (
            max(FEWEST_FAULTY_TICKS, config.loop.ticks(frozen_s)) if frozen_s else math.inf
        )
        self._rate_hz = config.loop.rate_hz
        self._sensors_name = sensors_name
        rewarded, long_ticks = config.reward.names, self._most_ticks / 2
        self._inputs = [
            _Input(
                each.title,
                long_ticks,
                feels_wind=each.is_tap,
                may_rest=not (each.is_tap or each.name in rewarded),
                is_main=each.name in rewarded[:1],
            )
            for each in config.channels.signals
        ]
        self._pitot = _Input("the pitot", long_ticks)

    def record(
        self, tick: int, readings: Sequence[float], pitot_pa: float | None, acting: bool
    ) -> None:
        if math.isinf(self._most_ticks):
            return
        for each, value in zip(self._inputs, readings, strict=True):
            each.record(tick, value, acting and not each.may_rest)
            if each.repeats and not each.is_at_rest:
                self._judge(each)
        if pitot_pa is not None:
            # Blowing gives a pitot no reason to move.
            self._pitot.record(tick, pitot_pa, acting=False)
            self._judge(self._pitot)

    def _judge(self, each: _Input) -> None:
        long_repeats = 0 if each.may_rest else each.repeats / QUIET_PATIENCE
        if max(each.unexplained_repeats, long_repeats) >= self._most_ticks:
            raise FlowError(
                f"{self._sensors_name}: {each.name} is frozen, or clipped at the end of its range "
                f"(for {each.repeats / self._rate_hz:g} s)",
                each.changed_tick + 1,
            )
