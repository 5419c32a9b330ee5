"""The episode in flight, kept on disk as it grows so that a crash loses next to nothing.

A journal is a sequence of CRC-checked blocks: first the episode's file with no rows in it,
then rows and notes as they come.
"""

import io
import json
import re
import struct
import time
import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airfoil_rl.config.paths import reading
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import StorageError
from airfoil_rl.storage.episode import Episode, EpisodeMetadata, Note, worth_keeping
from airfoil_rl.storage.episode_file import episode_bytes, read_episode
from airfoil_rl.storage.files import FORMAT_VERSION, open_hdf5, sync, write_atomically, writing
from airfoil_rl.storage.identity import Place
from airfoil_rl.storage.stored_rows import stored_rows
from airfoil_rl.task.rows import Rows, Stage, row_dtype

SUFFIX = ".journal"
SYNC_EVERY_S = 0.25
_BLOCK = struct.Struct("<cII")
_START, _ROWS, _NOTE = b"S", b"R", b"N"
_ANY_KIND = re.compile(b"[SRN]")
_HDF5_SIGNATURE = b"\x89HDF"


class Journal:
    def __init__(self, path: Path, metadata: EpisodeMetadata, policy: Policy | None = None) -> None:
        """Start the journal of the episode that is to end up at `path`."""
        self.active_ticks = 0
        self._path = path
        self._layout = stored_rows(metadata.setup.channels, FORMAT_VERSION)
        no_rows = np.empty(0, row_dtype(metadata.setup.channels))
        self._start = Episode(metadata, no_rows, 0, complete=False, policy=policy)
        self._rows = bytearray()
        self._notes: list[Note] = []
        self._synced_s = time.monotonic()
        with writing(path):
            self._file = path.with_suffix(SUFFIX).open("xb", buffering=0)
            self.place = Place.of(path.with_suffix(SUFFIX))
        self._write(_START, episode_bytes(self._start))

    def add_rows(self, rows: Rows) -> None:
        self._rows += rows.tobytes()
        self.active_ticks += int(np.count_nonzero(rows["stage"] == Stage.ACTIVE))
        self._write(_ROWS, self._layout.table(rows).tobytes())

    def add_note(self, note: Note) -> None:
        self._notes.append(note)
        self._write(_NOTE, json.dumps(note).encode())

    def episode(self, stop_reason: str = "", keep_rows: int | None = None) -> Episode:
        """Its rows, uncopied, so it can take no more. A reason marks the episode incomplete."""
        rows = np.frombuffer(self._rows, self._start.rows.dtype)[:keep_rows]
        return _assemble(self._start, rows, self._notes, stop_reason)

    def finish(self, episode: Episode) -> Episode:
        """Replace the journal by the file of its `episode`, which the caller may have amended."""
        self.close()
        return _finish(self._path, episode)

    def close(self) -> None:
        """Leave the journal as it is, to be recovered."""
        with writing(self._path.with_suffix(SUFFIX)):
            self._file.close()

    def _write(self, kind: bytes, payload: bytes) -> None:
        block = _BLOCK.pack(kind, len(payload), zlib.crc32(kind + payload)) + payload
        with writing(self._path.with_suffix(SUFFIX)):
            # A short write means a full disk, which the next attempt reports.
            while block:
                block = block[self._file.write(block) :]
            if time.monotonic() - self._synced_s >= SYNC_EVERY_S:
                sync(self._file.fileno())
                self._synced_s = time.monotonic()


class _Block(NamedTuple):
    kind: bytes
    payload: memoryview
    lost_bytes: int
    """Damaged ones, just before it."""


def read_journal(path: Path) -> Episode | None:
    """What the sound blocks of a journal hold; None without its start."""
    return _read(path)[0]


def recover(path: Path) -> None:
    """Turn a dead run's journal into an incomplete episode. It stays if it may hold more."""
    target = path.with_suffix(".h5")
    episode, is_damaged = _read(path)
    if episode and worth_keeping(episode):
        if not target.exists():
            write_atomically(target, episode_bytes(episode))
        elif read_episode(target, weights=False).metadata.started_at != episode.metadata.started_at:
            raise StorageError(f"{target} is another episode; move that file away")
    if is_damaged:
        saved = f"what could be read is in {target.name}" if target.exists() else "it gave nothing"
        raise StorageError(f"it is damaged, and {saved}")
    with writing(path):
        path.unlink()


def _read(path: Path) -> tuple[Episode | None, bool]:
    with reading(path):
        blocks, is_damaged = _blocks(memoryview(path.read_bytes()))
    if not blocks or blocks[0].kind != _START:
        return None, is_damaged or bool(blocks)
    start = read_episode(path, io.BytesIO(blocks[0].payload))
    with open_hdf5(path, "episode", io.BytesIO(blocks[0].payload)) as file:
        layout = stored_rows(start.metadata.setup.channels, int(file.attrs["format_version"]))
    dtype, content, notes, lost_bytes = start.rows.dtype, bytearray(), [], 0
    for block in blocks[1:]:
        lost_bytes += block.lost_bytes
        if block.kind == _NOTE:
            notes.append(Note(*json.loads(bytes(block.payload))))
        elif block.kind == _ROWS and len(block.payload):
            rows = layout.rows(np.frombuffer(block.payload, layout.dtype))
            if lost_bytes and content:
                before = np.frombuffer(content[-dtype.itemsize :], dtype)
                content += _stand_ins(before, rows, lost_bytes // layout.dtype.itemsize).tobytes()
            content += rows.tobytes()
            lost_bytes = 0
    reason = "Recovered from a damaged journal" if is_damaged else "Recovered after a crash"
    return _assemble(start, np.frombuffer(content, dtype), notes, reason), is_damaged


def _stand_ins(before: Rows, after: Rows, most: int) -> Rows:
    """Invalid rows for the ticks lost between two rows, so that all stay evenly spaced."""
    count = np.clip(after["tick"][0] - before["tick"][0] - 1, 0, most)
    rows = np.repeat(before, count)
    rows["tick"] += np.arange(1, count + 1)
    rows["time_s"] = np.linspace(before["time_s"][0], after["time_s"][0], count + 2)[1:-1]
    rows["valid"], rows["signal_valid"], rows["skipped"] = 0, 0, 1
    rows["reading"] = rows["pitot_pa"] = rows["requested"] = np.nan
    return rows


def _blocks(content: memoryview) -> tuple[list[_Block], bool]:
    """The sound blocks, and whether anything else is there than a last one that was cut short."""
    blocks, at, end = [], 0, 0
    while (found := _ANY_KIND.search(content, at)) and found.start() + _BLOCK.size <= len(content):
        kind, size, crc = _BLOCK.unpack_from(content, found.start())
        payload = content[found.start() + _BLOCK.size :][:size]
        at = found.end()
        if len(payload) == size and zlib.crc32(payload, zlib.crc32(kind)) == crc:
            blocks.append(_Block(kind, payload, found.start() - end))
            at = end = found.start() + _BLOCK.size + size
    is_cut_short = _is_cut_short(bytes(content[end:]), is_first=not blocks)
    return blocks, any(block.lost_bytes for block in blocks) or not is_cut_short


def _is_cut_short(tail: bytes, *, is_first: bool) -> bool:
    if len(tail) < _BLOCK.size:
        return True
    kind, size, crc = _BLOCK.unpack_from(tail)
    payload = tail[_BLOCK.size :]
    begins_right = _HDF5_SIGNATURE.startswith(payload[:4]) if is_first else kind in (_ROWS, _NOTE)
    return begins_right and len(payload) < size and zlib.crc32(kind + payload) != crc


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
        if path.exists():
            raise StorageError(f"{path} appeared during the run, and is never overwritten")
        write_atomically(path, episode_bytes(episode))
    with writing(path):
        path.with_suffix(SUFFIX).unlink(missing_ok=True)
    return episode
