"""What a run on another thread can learn of the main thread, where alone Python takes signals."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress

# Where a thread waits for others to end: by module and function.
_EXITING = ("threading", "_shutdown")
_JOINING = {("threading", "join"), ("asyncio.runners", "close")}


def main_thread_calls() -> set[tuple[str, str]]:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    frames = traceback.walk_stack(frame) if frame else ()
    return {(each.f_globals.get("__name__", ""), each.f_code.co_name) for each, _ in frames}


def main_thread_is_exiting() -> bool:
    return _EXITING in main_thread_calls()


def main_thread_failure() -> BaseException | None:
    """Ctrl-C, or an exception that has ended the main thread or will once our thread has ended."""
    before = _being_handled()
    calls = main_thread_calls()
    if isinstance(before, KeyboardInterrupt):
        return before
    if _EXITING in calls:
        return getattr(sys, "last_value", None)
    # Looking twice shows that the exception and the wait belong to the same moment.
    return before if calls & _JOINING and before is _being_handled() else None


def _being_handled() -> BaseException | None:
    handled = sys._current_exceptions().get(threading.main_thread().ident or 0)
    return handled[1] if isinstance(handled, tuple) else handled  # A tuple until Python 3.12.


class SignalTap:
    """Notices the signals that the program handles itself, and leaves them to its handlers.

    Of the standard library, only faulthandler can hook a signal from any thread, and not on
    Windows. It writes a traceback to a pipe, of which only the arrival matters.
    """

    def __init__(self, numbers: Iterable[int]) -> None:
        self._pipes = {number: os.pipe() for number in numbers if sys.platform != "win32"}
        self._handlers: dict[int, object] = {}
        for ends in self._pipes.values():
            for end in ends:
                os.set_blocking(end, False)

    def arrived(self) -> int | None:
        """A signal that has come since the last call. The first call starts the listening."""
        found = None
        for number, (reading, writing) in self._pipes.items():
            with suppress(BlockingIOError):
                os.read(reading, 1 << 16)
                found = number
            handler = signal.getsignal(number)
            # A new handler displaces the hook, and a signal resets its flags.
            if found == number or handler is not self._handlers.get(number):
                self._handlers[number] = handler
                if _unhook(number):
                    faulthandler.register(number, writing, all_threads=False, chain=True)
                    signal.siginterrupt(number, True)  # Else a waiting main thread sleeps on.
        return found

    def close(self) -> None:
        for number, ends in self._pipes.items():
            _unhook(number)
            for end in ends:
                os.close(end)


def _unhook(number: int) -> bool:
    """Put Python's own hook back, if the program has a handler for the signal."""
    if is_handled := callable(signal.getsignal(number)):
        faulthandler.unregister(number)
    return is_handled
