"""Standard streams that never raise, so that a lost reader cannot cut a run's ending short."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class _Forgiving:
    """After a failed write, as behind `| head` or on a full disk, it discards the rest."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: str | None = None

    def write(self, text: str) -> int:
        with self._noting_failure():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._noting_failure():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = f"The output cannot be written ({error.strerror})"
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def guard_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: PTH123, SIM115
        # A name that the terminal's encoding lacks must not end a run either.
        stream.reconfigure(errors="replace")
        setattr(sys, name, _Forgiving(stream))


def output_failure() -> str | None:
    """Why standard output is being discarded, if it is."""
    return sys.stdout.failure if isinstance(sys.stdout, _Forgiving) else None
