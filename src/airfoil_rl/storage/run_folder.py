"""A run's folder: its config, episodes and policies. No run is ever overwritten."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from airfoil_rl.config.loading import dump_config, load_config
from airfoil_rl.config.paths import reading, typed_path
from airfoil_rl.config.settings import Config
from airfoil_rl.errors import StorageError
from airfoil_rl.storage import journal
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.storage.files import (
    LOCK_NAME,
    PARTIAL_SUFFIX,
    sole_writer,
    write_atomically,
    writing,
)

DEFAULT_PARENT = Path("runs")
SET_ASIDE = "set-aside"
"""Where a sweep keeps the runs that it no longer asks for."""
_NUMBERED = re.compile(r"(\d+)-")


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = typed_path(path)
        self.config_path = self.path / "config.yaml"
        self.episodes_path = self.path / "episodes"
        self.best_policy_path = self.path / "policies" / "best.h5"
        self.last_policy_path = self.path / "policies" / "last.h5"
        self.learner_path = self.path / "learner.h5"

    @classmethod
    def existing(cls, path: Path | str) -> "RunFolder":
        run = cls(path)
        if not run.is_run:
            cause = "it has no config.yaml and episodes" if run.path.exists() else "no such folder"
            raise StorageError(f"{run.path} is not a run: {cause}")
        return run

    @classmethod
    @contextmanager
    def create(cls, path: Path | str | None, config: Config, name: str) -> Iterator["RunFolder"]:
        """Make and hold a new run; without a path, under runs/ by time and `name`."""
        run = cls(path if path is not None else _new_default_folder(name))
        with writing(run.path):
            made_here = path is None or not run.path.exists()
            run.path.mkdir(parents=True, exist_ok=True)
            if any(run.path.iterdir()):
                raise StorageError(f"{run.path} is not empty, and no run is ever overwritten")
            # Of two runs racing for the folder, only one gets past this.
            run.episodes_path.mkdir()
        try:
            with run.hold():
                run.save_config(config)
                yield run
        except BaseException:
            run._discard_if_empty(made_here)
            raise

    @property
    def is_run(self) -> bool:
        with reading(self.path):
            return self.config_path.is_file() and self.episodes_path.is_dir()

    def config(self) -> Config:
        return load_config(self.config_path)

    def save_config(self, config: Config) -> None:
        write_atomically(self.config_path, dump_config(config).encode())

    @contextmanager
    def hold(self) -> Iterator["RunFolder"]:
        """Be the run's only writer, after recovering what a dead one left."""
        with sole_writer(self.path, "run"):
            with writing(self.path):
                for leftover in self.path.glob(f"**/*.h5{PARTIAL_SUFFIX}"):
                    leftover.unlink()
            for path in self._journals():
                journal.recover(path)
            yield self

    def next_number(self) -> int:
        return max(map(episode_number, self.episodes_path.iterdir()), default=0) + 1

    def episode_path(self, number: int, kind: str) -> Path:
        return self.episodes_path / f"{number:06d}-{kind}.h5"

    def episode_paths(self) -> list[Path]:
        """In order. A dead run's journal is recovered first, where the folder can be written."""
        if self._journals():
            with suppress(StorageError), self.hold():
                pass
        # Copies made on a Mac come with hidden companion files.
        paths = (path for path in self.episodes_path.glob("*.h5") if not path.name.startswith("."))
        return sorted(paths, key=lambda path: (episode_number(path), path.name))

    def episodes(
        self, on_damage: Callable[[StorageError], None] | None = None, *, weights: bool = False
    ) -> Iterator[Episode]:
        """Read them one at a time. With `on_damage`, a bad file does not hide the others."""
        for path in self.episode_paths():
            try:
                yield read_episode(path, weights=weights)
            except StorageError as error:
                if on_damage is None:
                    raise
                on_damage(error)

    def _journals(self) -> list[Path]:
        return list(self.episodes_path.glob(f"[0-9]*{journal.SUFFIX}"))

    def _discard_if_empty(self, made_here: bool) -> None:
        """A run that failed before it logged anything should not block the next try."""
        with suppress(OSError):
            self.episodes_path.rmdir()
            for path in (self.config_path, self.learner_path, self.path / LOCK_NAME):
                path.unlink(missing_ok=True)
            if made_here:
                self.path.rmdir()


def episode_number(path: Path) -> int:
    match = _NUMBERED.match(path.name)
    return int(match[1]) if match else 0


def _new_default_folder(name: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name}"
    with writing(DEFAULT_PARENT):
        DEFAULT_PARENT.mkdir(exist_ok=True)
        for attempt in count(1):
            path = DEFAULT_PARENT / (stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                path.mkdir()
                break
    return path
