"""The simulated tunnel running in wall time, as emulated devices see it."""

import threading
import time
from collections import deque
from typing import Literal, NamedTuple

from airfoil_rl.emulation.faults import Faults
from airfoil_rl.rig.sim.tunnel import Tunnel
from airfoil_rl.task.flow import Flow

LOGGED_EVENTS = 200_000
LONGEST_CATCH_UP_S = 2.0


class Event(NamedTuple):
    time_s: float
    """By `time.monotonic()`."""
    kind: Literal["read", "write"]
    volts: float
    """The latched output just afterwards."""


class EmulatedTunnel:
    """The output latches like a real DAC: it keeps its value until it is written again."""

    def __init__(self, tunnel: Tunnel, flow: Flow) -> None:
        self.faults = Faults()
        self.flow = flow
        self.volts = 0.0
        self._tunnel = tunnel
        self._lock = threading.RLock()
        self._events: deque[Event] = deque(maxlen=LOGGED_EVENTS)
        self._now_s = time.monotonic()
        # Commands that the tunnel has yet to see, so that a write is answered at once.
        self._held: list[tuple[float, float]] = []
        self._pressures_pa = self._measure()

    @property
    def events(self) -> list[Event]:
        with self._lock:
            return list(self._events)

    def latch(self, volts: float) -> None:
        with self._lock:
            self._hold_until_now()
            if not self.faults.strikes("stuck", "valve"):
                self.volts = volts
            self._events.append(Event(self._now_s, "write", self.volts))

    def sample(self) -> list[float]:
        """The pressure at every tap, then the pitot's."""
        with self._lock:
            self.catch_up()
            if not self.faults.strikes("frozen", "sensors"):
                self._pressures_pa = self._measure()
            self._events.append(Event(self._now_s, "read", self.volts))
            return self._pressures_pa

    def catch_up(self, if_behind_s: float = 0) -> None:
        with self._lock:
            if time.monotonic() - self._now_s + sum(s for _, s in self._held) >= if_behind_s:
                self._hold_until_now()
                for volts, duration_s in self._held:
                    self._tunnel.advance([volts], min(duration_s, LONGEST_CATCH_UP_S))
                self._held.clear()

    def set_flow(self, flow: Flow) -> None:
        with self._lock:
            self.catch_up()
            self._tunnel.set_flow(flow)
            self.flow = flow

    def set_wind(self, on: bool) -> None:
        self._tunnel.wind_on = on

    def _measure(self) -> list[float]:
        return [*self._tunnel.read_pa().tolist(), self._tunnel.pitot_pa()]

    def _hold_until_now(self) -> None:
        now_s = time.monotonic()
        self._held.append((self.volts, now_s - self._now_s))
        self._now_s = now_s
