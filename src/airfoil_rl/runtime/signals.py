"""Turns every signal that would end or suspend a process into an orderly stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from airfoil_rl.errors import Stopped

# Ctrl-Z is among them: a suspended command could no longer watch the valve.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK")


@contextmanager
def stop_on_signals(stop: Callable[[Stopped], None]) -> Iterator[None]:
    def handle(number: int, _: FrameType | None) -> None:
        stop(Stopped(f"Stopped by {signal.Signals(number).name}", exit_code=128 + number))

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _NAMES if on_main_thread and hasattr(signal, name)]
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
