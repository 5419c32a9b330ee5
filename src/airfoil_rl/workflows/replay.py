"""Go through a run's logged episodes, without the rig."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from airfoil_rl.errors import StorageError
from airfoil_rl.runtime.learner import FEED_S
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.storage.files import writing
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.workflows.status import EpisodeSummary, Status, Watcher

OnDamage = Callable[[StorageError], None]


def _warn(error: StorageError) -> None:
    warnings.warn(str(error), stacklevel=2)


def replay(run: Path | str, *, on_damage: OnDamage = _warn) -> list[EpisodeSummary]:
    """The metrics of each episode of a run. A damaged file is reported and left out."""
    return [EpisodeSummary.of(episode) for episode in logged_episodes(run, on_damage)]


def logged_episodes(run: Path | str, on_damage: OnDamage = _warn) -> Iterator[Episode]:
    """The episodes of a run, or the one in an episode file, read one at a time."""
    if Path(run).is_file():
        yield read_episode(Path(run))
    else:
        yield from RunFolder.existing(run).episodes(on_damage)


def plot_episodes(episodes: Iterable[Episode], folder: Path | str) -> list[Path]:
    """Draw each episode's Cp and volts into a PNG file in the folder."""
    from airfoil_rl.analysis.traces import trace_figure

    paths = []
    for episode in episodes:
        paths.append(Path(folder) / f"{episode.label.number:06d}-{episode.label.kind}.png")
        with writing(paths[-1]):
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            trace_figure(episode).savefig(paths[-1], dpi=120)
    return paths


def play_back(episodes: Iterable[Episode], run: Path, watcher: Watcher, speed: float = 1) -> None:
    """Show logged episodes on a display, at `speed` times the pace at which they ran."""
    for episode in episodes:
        label, loop = episode.label, episode.label.config.loop
        status = Status(label.config, run, True, label.flow, len(episode.rows) / loop.rate_hz)
        chunk_ticks = max(1, loop.ticks(FEED_S * speed))
        for start in range(0, len(episode.rows), chunk_ticks):
            status.add_rows(episode.rows[start : start + chunk_ticks], label.kind)
            watcher.updated(status)
            time.sleep(chunk_ticks / loop.rate_hz / speed)
        watcher.episode_saved(status, EpisodeSummary.of(episode))
