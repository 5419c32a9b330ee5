"""Logs a run's rows, one numbered episode after another."""

from collections import deque
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import FlowError
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode, EpisodeMetadata, Note, worth_keeping
from airfoil_rl.storage.episode_file import episode_bytes, read_episode
from airfoil_rl.storage.files import write_atomically
from airfoil_rl.storage.journal import Journal
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.rows import Rows, Stage

REMEMBERED_FILES = 1000


class Recorder:
    def __init__(self, run: RunFolder, config: Config, calibration: Calibration) -> None:
        self.run = run
        self.next_number = run.next_number()
        self._setup, self._config_json = config.setup, config.model_dump_json()
        self._calibration = calibration
        self._journal: Journal | None = None
        self._has_lost_its_place = False
        self._notes: deque[Note] = deque()
        self._saved: deque[tuple[Path, int]] = deque(maxlen=REMEMBERED_FILES)
        """Each file with its last tick, in case its readings turn out to be wrong."""
        self._latest_rest: dict[Flow, float | None] = {}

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
        metadata = EpisodeMetadata(
            self.next_number,
            kind,
            self._setup,
            self._config_json,
            flow,
            self._calibration,
            controller,
            _now(),
            code_version(),
            explored_s,
            self._latest_rest.get(flow),
            self.run.run_id,
        )
        self._journal = self._open(metadata, policy)

    def note(self, note: Note) -> None:
        """Safe from any thread. A note made between episodes goes into the next."""
        self._notes.append(note)

    def add(self, rows: Rows) -> None:
        assert self._journal, "no episode is in flight"
        self._journal.add_rows(rows)
        while self._notes:
            self._journal.add_note(self._notes.popleft())
        # After the write, and only once: the open journal still takes the run's last rows.
        if not self._has_lost_its_place:
            self._has_lost_its_place = True
            self.run.check_in_place()
            self._journal.place.check()
            self._has_lost_its_place = False

    def finish(
        self, stop_reason: str = "", *, checked: bool = False, fault: FlowError | None = None
    ) -> Episode:
        """A reason marks it incomplete. `checked` says that the flow check saw its rows."""
        journal, self._journal = self._journal, None
        assert journal, "no episode is in flight"
        episode = replace(journal.episode(stop_reason), logged_rejection="" if checked else None)
        return self._save(journal, _rejected(episode, fault) if fault else episode)

    def reject_saved(self, fault: FlowError) -> list[Episode]:
        """Rewrite the files that hold readings from after the fault began. Only flags change."""
        rejected = []
        for path, last_tick in self._saved:
            if fault.since_tick is not None and last_tick >= fault.since_tick:
                self.run.check_in_place()
                rejected.append(_rejected(read_episode(path), fault))
                write_atomically(path, episode_bytes(rejected[-1]))
        return rejected

    def split(self, ticks: int) -> Episode | None:
        """If the episode has more than `ticks`, save that many and go on in the next file."""
        old = self._journal
        if old is None or old.active_ticks <= ticks:
            return None
        whole = old.episode()
        cut = whole.lead_in_ticks + ticks
        history_ticks = self._setup.task.history_ticks
        rest = whole.rows[max(cut - history_ticks, 0) :].copy()
        rest["stage"][: len(rest) - (len(whole.rows) - cut)] = Stage.LEAD_IN
        # The old file first: a crash in between then loses a few rows, but repeats none.
        self._journal = None
        episode = self._save(old, replace(old.episode(keep_rows=cut + 1), logged_rejection=""))
        metadata = replace(
            whole.metadata,
            number=self.next_number,
            started_at=_now(),
            unblown_attached_fraction=episode.unblown_attached_fraction,
        )
        self._journal = self._open(metadata, whole.policy)
        self._journal.add_rows(rest)
        return episode

    def _save(self, journal: Journal, episode: Episode) -> Episode:
        journal.close()
        self.run.check_in_place()
        journal.finish(episode)
        if worth_keeping(episode) and len(episode.rows):
            self.run.keep()
            metadata = episode.metadata
            path = self.run.episode_path(metadata.number, metadata.kind)
            self._saved.append((path, int(episode.rows["tick"][-1])))
            self._latest_rest = {metadata.flow: episode.unblown_attached_fraction}
        return episode

    def _open(self, metadata: EpisodeMetadata, policy: Policy | None) -> Journal:
        self.run.check_in_place()
        self.next_number += 1
        return Journal(self.run.episode_path(metadata.number, metadata.kind), metadata, policy)


def _rejected(episode: Episode, fault: FlowError) -> Episode:
    rows = episode.rows.copy()
    if fault.since_tick is not None:
        for flags in (rows["valid"], rows["signal_valid"]):
            flags[rows["tick"] >= fault.since_tick] = False
    return replace(episode, rows=rows, logged_rejection=str(fault))


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
