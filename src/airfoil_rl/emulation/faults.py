"""Faults to inject into emulated devices."""

import math
import time
from dataclasses import dataclass
from typing import Literal

from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError

Target = Literal["sensors", "valve"]
TARGETS: tuple[Target, ...] = ("sensors", "valve")
LATE_S = 0.045
KINDS = {
    "silence": "requests are neither obeyed nor answered",
    "late": f"replies come {LATE_S * 1000:g} ms late",
    "garbage": "replies are damaged",
    "error": "requests are refused: a Modbus exception or an I2C NACK",
    "unplug": "the port or socket goes away",
    "nan": "pressures are NaN, or the chips report a fault",
    "frozen": "pressures repeat",
    "stale": "the chips have no new sample",
    "railed": "pressures are at the top of their encoding",
    "stuck": "the output acknowledges commands but keeps its value",
}


@dataclass(eq=False)
class Fault:
    kind: str
    targets: tuple[Target, ...] = TARGETS
    once: bool = False
    after_s: float = 0

    @classmethod
    def parse(cls, text: str) -> "Fault":
        """From KIND [sensors|valve] [once] [after SECONDS]."""
        first, *words = text.lower().split() or [""]
        if first not in KINDS:
            raise ConfigError(f"'{text}' is no fault; {suggest(first, KINDS)}")
        fault = cls(first)
        rest = iter(words)
        for word in rest:
            if word in TARGETS:
                fault.targets = (word,)
            elif word == "once" and first != "unplug":
                fault.once = True
            elif word == "after" and (seconds := next(rest, "")).replace(".", "", 1).isdecimal():
                fault.after_s = float(seconds)
            else:
                raise ConfigError(f"'{text}' should be KIND [sensors|valve] [once] [after SECONDS]")
        return fault


class Faults:
    def __init__(self) -> None:
        self._begin_at: dict[Fault, float] = {}

    def inject(self, fault: Fault) -> None:
        self._begin_at = self._begin_at | {fault: time.monotonic() + fault.after_s}

    def clear(self) -> None:
        self._begin_at = {}

    def active(self, kind: str, target: Target) -> Fault | None:
        for fault, begin_at in self._begin_at.items():
            if fault.kind == kind and target in fault.targets and time.monotonic() >= begin_at:
                return fault
        return None

    def strikes(self, kind: str, target: Target) -> bool:
        """Whether this exchange suffers the fault, which uses up one that strikes once."""
        fault = self.active(kind, target)
        if fault and fault.once:
            self._begin_at = self._begin_at | {fault: math.inf}
        return fault is not None

    def deliver(self, reply: bytes, target: Target) -> bytes:
        """What arrives of a reply, after any delay."""
        if self.strikes("late", target):
            time.sleep(LATE_S)
        if self.strikes("garbage", target):
            return b"\xff\x00" + reply[:-1] + bytes([reply[-1] ^ 0x55])
        return reply
