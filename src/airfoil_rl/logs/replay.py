"""Go through a run's logged episodes, without the rig."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from airfoil_rl.config.loading import ConfigSource, Overrides
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError, StorageError
from airfoil_rl.logs.episode_choice import Numbers, choose_episodes
from airfoil_rl.logs.recompute import (
    Verdict,
    policy_requests,
    verify_episode,
    why_policy_does_not_fit,
)
from airfoil_rl.logs.rescoring import Rescoring
from airfoil_rl.policies.finding import find_policy
from airfoil_rl.runtime.learner import FEED_S
from airfoil_rl.runtime.status import EpisodeSummary, Status, Watcher
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.rows import Floats
from airfoil_rl.task.time_scale import time_scale

OnDamage = Callable[[StorageError], None]


def _warn(error: StorageError) -> None:
    warnings.warn(str(error), stacklevel=2)


@dataclass(frozen=True, eq=False)
class Review:
    """One logged episode, and what was asked about it."""

    path: Path
    episode: Episode
    """Under the new reward, if one was given."""
    policy_commands: Floats | None = None
    """The given policy's requests at each active tick. The flow did not answer to these."""
    verdict: Verdict | None = None

    def as_dict(self) -> dict[str, Any]:
        record = EpisodeSummary.of(self.episode).as_dict()
        if self.policy_commands is not None:
            record |= self._comparison(self.policy_commands)
        if self.verdict:
            record["verified"] = self.verdict.verified
            record["recomputed_ticks"] = self.verdict.recomputed_ticks
            record["mismatch"] = "; ".join(self.verdict.mismatches) or None
        return record

    def _comparison(self, commands: Floats) -> dict[str, Any]:
        channels = self.episode.metadata.setup.channels
        each = map(_gap, commands.T, self.episode.active["requested"].T)
        if channels.is_one_valve:
            return {f"policy_{key}_volts": value for key, value in next(each).items()}
        return {"policy": dict(zip((one.name for one in channels.actuators), each, strict=True))}


def _gap(commands: Floats, logged: Floats) -> dict[str, float | None]:
    """Of one actuator, in its unit."""
    gaps = commands - logged
    gaps = gaps[np.isfinite(gaps)].astype(float)
    return {
        "mean": float(np.nanmean(commands)) if len(gaps) else None,
        "rms_gap": float(np.sqrt(np.mean(gaps**2))) if len(gaps) else None,
    }


def replay(
    run: Path | str,
    config: ConfigSource | None = None,
    *,
    overrides: Overrides = (),
    episodes: Numbers | None = None,
    kinds: Sequence[str] = (),
    on_damage: OnDamage = _warn,
) -> list[EpisodeSummary]:
    """The metrics of each episode; with `config` or `overrides`, under that reward.

    A damaged, foreign or repeated file is reported and left out.
    """
    reviews = review(
        run, config, overrides=overrides, episodes=episodes, kinds=kinds, on_damage=on_damage
    )
    return [EpisodeSummary.of(each.episode) for each in reviews]


def review(
    run: Path | str,
    config: ConfigSource | None = None,
    *,
    overrides: Overrides = (),
    episodes: Numbers | None = None,
    kinds: Sequence[str] = (),
    policy: Path | str | None = None,
    verify: bool = False,
    on_damage: OnDamage = _warn,
) -> Iterator[Review]:
    """Read a run's chosen episodes one at a time, each once, and answer what is asked of them."""
    folder = RunFolder(run)
    paths = choose_episodes(folder, episodes, kinds)
    rescore = Rescoring(config, overrides) if config is not None or overrides else None
    other = None if policy is None else find_policy(policy).policy
    for path in paths:
        is_alone = path == folder.path
        try:
            episode = (read_episode if is_alone else folder.read)(path, weights=verify)
        except StorageError as error:
            if is_alone:
                raise
            on_damage(error)
            continue
        yield Review(
            path,
            rescore(episode) if rescore else episode,
            _requests_of(other, episode) if other else None,
            verify_episode(episode) if verify else None,
        )


def logged_episodes(run: Path | str, on_damage: OnDamage = _warn) -> Iterator[Episode]:
    """The episodes of a run, or the one in an episode file, read one at a time."""
    return (each.episode for each in review(run, on_damage=on_damage))


def trusted_logs(run: Path | str, leave_out: Callable[[str], None]) -> Iterator[Review]:
    """Those that may be learned from. `leave_out` gets a line on each of the others."""
    for each in review(run, on_damage=lambda error: leave_out(f"Left out: {error}")):
        if rejection := each.episode.rejection:
            leave_out(f"Left out: {each.path} was rejected: {rejection}")
        else:
            yield each


def _requests_of(policy: Policy, episode: Episode) -> Floats:
    if reason := why_policy_does_not_fit(policy, episode):
        raise ConfigError(f"The policy does not fit episode {episode.metadata.number}: {reason}")
    return policy_requests(policy, episode)


def play_back(episodes: Iterable[Episode], run: Path, watcher: Watcher, speed: float = 1) -> None:
    """Show logged episodes on a display, at `speed` times the pace at which they ran.

    Those of a plant that is slower or faster than any tunnel play at 100 ticks a second.
    """
    for episode in episodes:
        metadata, setup = episode.metadata, episode.metadata.setup
        scale = time_scale(setup.rate_hz)
        status = Status(setup, run, scale == 1, metadata.flow, len(episode.rows) / setup.rate_hz)
        chunk_ticks = setup.window_ticks(FEED_S * speed)
        try:
            for start in range(0, len(episode.rows), chunk_ticks):
                status.add_rows(episode.rows[start : start + chunk_ticks], metadata.kind)
                watcher.updated(status)
                time.sleep(chunk_ticks / setup.rate_hz / scale / speed)
            watcher.episode_saved(status, EpisodeSummary.of(episode))
        finally:
            watcher.closed(status)
