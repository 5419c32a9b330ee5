"""The episode in flight, kept on disk as it grows so that a crash loses next to nothing.

A journal is a sequence of CRC-checked blocks: first the episode's file with no rows in it,
then rows and notes as they come.
"""

import io
import json
import os
import struct
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.storage.episode import Episode, Label, Note, worth_keeping
from airfoil_rl.storage.episode_file import episode_bytes, read_episode
from airfoil_rl.storage.files import write_atomically, writing
from airfoil_rl.task.rows import Rows, Stage, row_dtype

SUFFIX = ".journal"
SYNC_EVERY_S = 0.25
_BLOCK = struct.Struct("<cII")
_START, _ROWS, _NOTE = b"S", b"R", b"N"


class Journal:
    def __init__(self, path: Path, label: Label, policy: Policy | None = None) -> None:
        """Start the journal of the episode that is to end up at `path`."""
        self.active_ticks = 0
        self._path = path
        no_rows = np.empty(0, row_dtype(len(label.taps)))
        self._start = Episode(label, no_rows, 0, complete=False, policy=policy)
        self._rows = bytearray()
        self._notes: list[Note] = []
        self._synced_s = time.monotonic()
        with writing(path):
            self._file = path.with_suffix(SUFFIX).open("xb", buffering=0)
        self._write(_START, episode_bytes(self._start))

    def add_rows(self, rows: Rows) -> None:
        content = rows.tobytes()
        self._rows += content
        self.active_ticks += int(np.count_nonzero(rows["stage"] == Stage.ACTIVE))
        self._write(_ROWS, content)

    def add_note(self, note: Note) -> None:
        self._notes.append(note)
        self._write(_NOTE, json.dumps(note).encode())

    def episode(self, stop_reason: str = "", keep_rows: int | None = None) -> Episode:
        """What it holds so far. A reason marks the episode incomplete."""
        rows = np.frombuffer(bytes(self._rows), self._start.rows.dtype)[:keep_rows]
        return _assemble(self._start, rows, self._notes, stop_reason)

    def finish(self, episode: Episode) -> Episode:
        """Replace the journal by the file of its `episode`, which the caller may have amended."""
        self._file.close()
        return _finish(self._path, episode)

    def _write(self, kind: bytes, payload: bytes) -> None:
        block = _BLOCK.pack(kind, len(payload), zlib.crc32(kind + payload)) + payload
        with writing(self._path.with_suffix(SUFFIX)):
            # A short write means a full disk, which the next attempt reports.
            while block:
                block = block[self._file.write(block) :]
            if time.monotonic() - self._synced_s >= SYNC_EVERY_S:
                os.fsync(self._file.fileno())
                self._synced_s = time.monotonic()


def read_journal(path: Path) -> Episode | None:
    """What a journal holds, up to any torn block; None if it has not even its start."""
    start, rows, notes = None, bytearray(), []
    for kind, payload in _blocks(path.read_bytes()):
        if kind == _START:
            start = read_episode(path, io.BytesIO(payload))
        elif kind == _ROWS:
            rows += payload
        elif kind == _NOTE:
            notes.append(Note(*json.loads(payload)))
    if start is None:
        return None
    return _assemble(start, np.frombuffer(rows, start.rows.dtype), notes, "Recovered after a crash")


def recover(path: Path) -> None:
    """Turn a dead run's journal into an incomplete episode."""
    target = path.with_suffix(".h5")
    if not target.exists() and (episode := read_journal(path)):
        _finish(target, episode)
    with writing(path):
        path.unlink(missing_ok=True)


def _blocks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + _BLOCK.size <= len(content):
        kind, size, crc = _BLOCK.unpack_from(content, at)
        at += _BLOCK.size + size
        payload = content[at - size : at]
        if len(payload) < size or zlib.crc32(kind + payload) != crc:
            return
        yield kind, payload


def _assemble(start: Episode, rows: Rows, notes: list[Note], stop_reason: str) -> Episode:
    return replace(
        start,
        rows=rows,
        lead_in_ticks=int(np.count_nonzero(rows["stage"][:-1] == Stage.LEAD_IN)),
        complete=not stop_reason,
        stop_reason=stop_reason,
        notes=tuple(notes),
        logged_reward=None,
        logged_rejection=None,
    )


def _finish(path: Path, episode: Episode) -> Episode:
    if worth_keeping(episode):
        write_atomically(path, episode_bytes(episode))
    with writing(path):
        path.with_suffix(SUFFIX).unlink()
    return episode
