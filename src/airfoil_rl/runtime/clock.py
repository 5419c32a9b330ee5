"""The wall clock: absolute deadlines, so that no drift builds up."""

import os
import sys
import time
from collections.abc import Callable

REALTIME_PRIORITY = 50
LONGEST_SPIN_S = 500e-6
WAKING_WORK_S = 250e-6
"""Work on waking is left out unless this much time remains."""


class WallClock:
    def __init__(self, rate_hz: float) -> None:
        self._period_s = 1 / rate_hz
        self._spin_s = min(LONGEST_SPIN_S, self._period_s / 5)
        self.restart()

    def restart(self) -> None:
        self._origin_s = time.perf_counter()

    def now_s(self) -> float:
        return time.perf_counter() - self._origin_s

    def wait(self, deadline_s: float, on_waking: Callable[[], None] = lambda: None) -> int:
        """Return at the deadline; or at once, after a stall, with the number of ticks to skip."""
        if (sleep_s := deadline_s - self._spin_s - self.now_s()) > 0:
            time.sleep(sleep_s)
            if deadline_s - self.now_s() > WAKING_WORK_S:
                on_waking()
        while (late_s := self.now_s() - deadline_s) < 0:
            pass
        # Resuming at the nearest deadline keeps the next two ticks from coming in a burst.
        return round(late_s / self._period_s) if late_s >= self._period_s else 0


def ask_for_priority() -> bool:
    """Try for real-time scheduling, which the loop can do without."""
    if sys.platform != "linux":
        return False
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(REALTIME_PRIORITY))
    except OSError:
        return False
    return True
