"""Reads a run once, an episode at a time, and keeps only the few numbers that a report needs."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.errors import StorageError
from airfoil_rl.settings import SETTLING_S, Config
from airfoil_rl.storage.episode import Episode, EpisodeMetadata, Note
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.flow import Flow, cmu_per_mps2
from airfoil_rl.task.metrics import (
    ATTACHED_ANYWAY,
    Metrics,
    is_attached_anyway,
    jet_speeds_mps,
    mean_reward,
    settled,
)
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.rows import Rows
from airfoil_rl.task.settings import ContinuousReward, DiscreteReward

LEARNING_KINDS = ("train", "test", "tuning", "automaton", "gym")
BASELINE_KINDS = ("baseline", "map")
CHOOSING_KINDS = ("test", "map")
"""These pick a winner, and so flatter it."""
RESULT_KINDS = ("test", "evaluate", "run", *BASELINE_KINDS)
MEASURES = (
    "attached_fraction",
    "command_fraction",
    "air_fraction",
    "c_mu",
    "mean_cp",
    "error_p95",
    "rescored_reward",
    "valid_fraction",
)
COMMON_AIR_PENALTY = 0.010
TIMED_COLUMNS = ("late_s", "read_s", "latency_s")
TIMING_EDGES_S = np.append(0, np.geomspace(1e-6, 100, 161))
# Errors are counted in steps of this, so that days of them pool in little memory.
_ERROR_STEP = 1e-4
_REST_TAIL_S = 0.2

Measures = dict[str, float | None]


@dataclass(frozen=True)
class Entry:
    """What is kept of one episode."""

    path: Path
    metadata: EpisodeMetadata
    complete: bool
    stop_reason: str
    notes: tuple[Note, ...]
    tunnel_s: float
    """Its length, with the rest before it."""
    ticks: int
    missed_deadlines: int
    invalid_ticks: int
    scored_ticks: int
    problem: str | None
    unblown_attached_fraction: float | None
    measures: Measures
    tap_cp: NDArray[np.float64] | None
    rest_cp: NDArray[np.float64] | None
    """At each tap as the rest ended, if it was long enough for the flow to settle."""

    @property
    def counts(self) -> bool:
        """Whether it may stand as a result."""
        return self.complete and self.scored_ticks > 0


@dataclass(frozen=True)
class Trial:
    """Episodes are pooled only if they agree in all of this."""

    kind: str
    controller_json: str
    config_json: str
    flow: Flow
    config: Config = field(compare=False)

    @property
    def controller(self) -> dict[str, Any]:
        return dict(json.loads(self.controller_json))


@dataclass
class Pool:
    """The complete episodes of one trial in one run."""

    entries: list[Entry] = field(default_factory=list)
    error_counts: Counter[int] = field(default_factory=Counter)

    @property
    def measures(self) -> Measures:
        pooled: Measures = {}
        for name in MEASURES:
            mean = self._mean([entry.measures[name] for entry in self.entries])
            pooled[name] = None if np.isnan(mean) else float(mean)
        if self.error_counts:
            steps, counts = np.array(list(self.error_counts.items())).T
            p95 = np.percentile(steps, 95, weights=counts, method="inverted_cdf")
            pooled["error_p95"] = float(p95) * _ERROR_STEP
        return pooled

    @property
    def metrics(self) -> Metrics:
        """Just those that decide whether it is good."""
        pooled = self.measures
        attached, command = pooled["attached_fraction"] or 0.0, pooled["command_fraction"] or 0.0
        rests = [entry.unblown_attached_fraction for entry in self.entries]
        return Metrics(
            attached,
            command,
            valid_fraction=pooled["valid_fraction"],
            problem=ATTACHED_ANYWAY if is_attached_anyway(attached, command, rests) else None,
        )

    @property
    def tap_cp(self) -> NDArray[np.float64]:
        return self._mean([entry.tap_cp for entry in self.entries])

    @property
    def example(self) -> Entry:
        """The first of the least interrupted episodes, so never one picked for its score."""
        return max(self.entries, key=lambda entry: entry.scored_ticks)

    def _mean(self, values: list[Any]) -> NDArray[np.float64]:
        weights = [entry.scored_ticks for entry in self.entries]
        return np.asarray(np.average(np.array(values, dtype=float), axis=0, weights=weights))


class RunSummary:
    def __init__(self, folder: RunFolder, name: str) -> None:
        self.folder, self.name = folder, name
        self.entries: list[Entry] = []
        self.pools: dict[Trial, Pool] = defaultdict(Pool)
        self.damage: list[str] = []
        self.timing: dict[bool, NDArray[np.int64]] = {}
        """By whether simulated: wall-clock ticks in each bin, for each timed column."""
        self._best_version: int | None = None
        for path in folder.episode_paths():
            try:
                self._add(path, folder.read(path))
            except StorageError as error:
                self.damage.append(str(error))
        if folder.best_policy_path.exists():
            try:
                folder.check_own(folder.best_policy_path, "policy")
                self._best_version = load_policy(folder.best_policy_path)[0].version
            except StorageError as error:
                self.damage.append(str(error))

    @cached_property
    def main_version(self) -> int | None:
        """That of its best policy; without one, of the only policy that it ran."""
        if self._best_version is not None:
            return self._best_version
        versions = {trial.controller.get("version") for trial in self.pools} - {None}
        return versions.pop() if len(versions) == 1 else None

    @cached_property
    def config(self) -> Config:
        """That of its own work, as last resumed; evaluations may have brought others."""
        first = self.entries[0].metadata
        labels = (entry.metadata for entry in reversed(self.entries))
        return next((each for each in labels if each.kind in LEARNING_KINDS), first).config

    def _add(self, path: Path, episode: Episode) -> None:
        metadata, config = episode.metadata, episode.metadata.config
        scored = settled(episode.active, config.loop.ticks(SETTLING_S))
        scored &= episode.metrics.attached_fraction is not None
        cp = episode.active["cp"][scored]
        entry = Entry(
            path,
            metadata,
            episode.complete,
            episode.stop_reason,
            episode.notes,
            tunnel_s=(len(episode.rows) - 1) / config.loop.rate_hz,
            ticks=episode.metrics.ticks,
            missed_deadlines=episode.metrics.missed_deadlines,
            invalid_ticks=episode.metrics.invalid_ticks,
            scored_ticks=len(cp),
            problem=episode.metrics.problem,
            unblown_attached_fraction=episode.metrics.unblown_attached_fraction,
            measures=_measures(episode, scored),
            tap_cp=cp.mean(axis=0, dtype=float) if len(cp) else None,
            rest_cp=_rest_cp(episode),
        )
        self.entries.append(entry)
        self._add_timing(episode.active, config.rig.simulated)
        if entry.counts and metadata.kind in RESULT_KINDS:
            controller = json.dumps(metadata.controller)
            trial = Trial(metadata.kind, controller, config.identity, metadata.flow, config)
            pool = self.pools[trial]
            pool.entries.append(entry)
            if isinstance(config.reward, ContinuousReward):
                error = abs(cp[:, config.reward_column] - config.reward.target_cp)
                pool.error_counts.update(np.rint(error / _ERROR_STEP).astype(int).tolist())

    def _add_timing(self, rows: Rows, simulated: bool) -> None:
        rows = rows[rows["skipped"] == 0]
        # The virtual clock takes no time at all.
        if any((rows[name] > 0).any() for name in TIMED_COLUMNS):
            counts = [
                np.histogram(rows[name].clip(0, TIMING_EDGES_S[-1]), TIMING_EDGES_S)[0]
                for name in TIMED_COLUMNS
            ]
            self.timing[simulated] = self.timing.get(simulated, 0) + np.array(counts)


def _measures(episode: Episode, scored: NDArray[np.bool_]) -> Measures:
    metadata, config = episode.metadata, episode.metadata.config
    if not scored.any():
        return dict.fromkeys(MEASURES) | {"valid_fraction": episode.metrics.valid_fraction}
    common = DiscreteReward(
        tap=config.reward.tap,
        threshold_cp=config.reward.threshold_cp,
        air_penalty=COMMON_AIR_PENALTY,
    )
    rows = episode.rows[episode.lead_in_ticks :]
    rescored = mean_reward(rewards(rows, metadata.taps, common), scored, rows["valid"][1:])
    own: Measures = {"rescored_reward": rescored, "c_mu": None}
    if valve := metadata.calibration.valve:
        jet_mps = jet_speeds_mps(episode.active["volts"], valve)[scored]
        own["c_mu"] = cmu_per_mps2(config.wing, metadata.flow) * float(
            np.mean(jet_mps**2, dtype=float)
        )
    known = vars(episode.metrics) | own
    return {name: known[name] for name in MEASURES}


def _rest_cp(episode: Episode) -> NDArray[np.float64] | None:
    loop, end = episode.metadata.config.loop, episode.lead_in_ticks
    if end < loop.ticks(SETTLING_S + _REST_TAIL_S):
        return None
    tail = episode.rows["cp"][end - loop.ticks(_REST_TAIL_S) : end]
    return np.asarray(tail.mean(axis=0, dtype=float))
