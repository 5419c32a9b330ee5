"""Logs a run's rows, one numbered episode after another."""

from collections import deque
from dataclasses import replace
from datetime import datetime
from typing import Any

from airfoil_rl.config.calibration import Calibration
from airfoil_rl.config.flow import Flow
from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.storage.episode import Episode, Label, Note
from airfoil_rl.storage.journal import Journal
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.rows import Rows, Stage


class Recorder:
    def __init__(self, run: RunFolder, config: Config, calibration: Calibration) -> None:
        self.run = run
        self.next_number = run.next_number()
        self._config, self._calibration = config, calibration
        self._journal: Journal | None = None
        self._notes: deque[Note] = deque()

    @property
    def recording(self) -> bool:
        return self._journal is not None

    @property
    def has_unsaved_notes(self) -> bool:
        return bool(self._notes)

    def start(
        self,
        kind: str,
        flow: Flow,
        controller: dict[str, Any],
        policy: Policy | None,
        explored_s: float,
    ) -> None:
        label = Label(
            self.next_number,
            kind,
            self._config,
            flow,
            self._calibration,
            controller,
            _now(),
            code_version(),
            explored_s,
        )
        self._journal = self._open(label, policy)

    def note(self, note: Note) -> None:
        """Safe from any thread. A note made between episodes goes into the next."""
        self._notes.append(note)

    def add(self, rows: Rows) -> None:
        assert self._journal, "no episode is in flight"
        self._journal.add_rows(rows)
        while self._notes:
            self._journal.add_note(self._notes.popleft())

    def finish(self, stop_reason: str = "", stale_ticks: int = 0) -> Episode:
        """The last `stale_ticks` readings that had passed for good are saved as invalid."""
        journal, self._journal = self._journal, None
        assert journal, "no episode is in flight"
        journal.disown(stale_ticks)
        return journal.finish(stop_reason)

    def split(self, ticks: int) -> Episode | None:
        """If the episode has more than `ticks`, save that many and go on in the next file."""
        old = self._journal
        if old is None or old.active_ticks <= ticks:
            return None
        whole = old.episode()
        cut = whole.lead_in_ticks + ticks
        history_ticks = self._config.task.history_ticks
        rest = whole.rows[max(cut - history_ticks, 0) :].copy()
        rest["stage"][: len(rest) - (len(whole.rows) - cut)] = Stage.LEAD_IN
        # The old file first: a crash in between then loses a few rows, but repeats none.
        self._journal = None
        episode = old.finish(keep_rows=cut + 1)
        label = replace(whole.label, number=self.next_number, started_at=_now())
        self._journal = self._open(label, whole.policy)
        self._journal.add_rows(rest)
        return episode

    def _open(self, label: Label, policy: Policy | None) -> Journal:
        self.next_number += 1
        return Journal(self.run.episode_path(label.number, label.kind), label, policy)


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
