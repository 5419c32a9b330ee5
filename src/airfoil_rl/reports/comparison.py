"""Decides what belongs together: runs into groups of seeds, and their episodes into results."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from airfoil_rl.analysis.figures import COLOURS, can_draw
from airfoil_rl.analysis.statistics import Estimate, estimate
from airfoil_rl.reports.measures import ERROR, Measure, Objective
from airfoil_rl.reports.run_summary import (
    BASELINE_KINDS,
    CHOOSING_KINDS,
    LEARNING_KINDS,
    RESULT_KINDS,
    Pool,
    RunSummary,
    Trial,
)
from airfoil_rl.reports.settings import in_words, logged_settings
from airfoil_rl.storage.episode import EpisodeMetadata
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.setup import Setup

POLICY = "learned policy"
_OF_THE_RIG = ("rig.", "wing.", "limits.max_volts")
# Settings that have no bearing on an episode with a frozen controller, beyond its own flow.
_OF_LEARNING = ("flow.", "training.", "agent.")
_LONGEST_LABEL = 36
# What a sweep adds to the name of a variant would crowd that out of a legend.
_SWEEP_SUFFIX = re.compile(r"-seed(\d+-[0-9a-f]{10}|\d*\*)$")


@dataclass(eq=False)
class Group:
    """Runs that differ only by seed."""

    index: int
    runs: list[RunSummary] = field(default_factory=list)

    @property
    def own(self) -> EpisodeMetadata:
        return self.runs[0].own

    @property
    def setup(self) -> Setup:
        return self.own.setup

    @property
    def key(self) -> str:
        """A, B, ... Z, A2, B2 ..."""
        lap, letter = divmod(self.index, 26)
        return chr(ord("A") + letter) + (str(lap + 1) if lap else "")

    @cached_property
    def name(self) -> str:
        names = [run.name for run in self.runs]
        shared = os.path.commonprefix(names)  # noqa: RUF071 (letter by letter is meant)
        return shared if len(names) == 1 else f"{shared}*"

    @property
    def label(self) -> str:
        """For figures. A name that their font lacks is left to the page and the CSV files."""
        name = shortened(_SWEEP_SUFFIX.sub("", self.name))
        return f"{self.key} · {name}" if can_draw(name) else f"Group {self.key}"

    @property
    def colour(self) -> str:
        return COLOURS[self.index % len(COLOURS)]


@dataclass(eq=False)
class Result:
    """One controller on one rig at one condition, with one pool of episodes per seed."""

    group: Group
    controller: str
    rig: int
    changes: str
    """Settings, other than the rig's, in which its episodes depart from their run."""
    trial: Trial
    pools: dict[RunSummary, Pool] = field(default_factory=dict)

    @property
    def flow(self) -> Flow:
        return self.trial.flow

    @property
    def setup(self) -> Setup:
        return self.trial.metadata.setup

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.setup)

    @property
    def simulated(self) -> bool:
        return self.setup.simulated

    @property
    def learned(self) -> bool:
        return self.trial.controller.get("kind") == "policy"

    @property
    def kinds(self) -> list[str]:
        return sorted({pool.entries[0].metadata.kind for pool in self.pools.values()})

    @cached_property
    def estimates(self) -> dict[str, Estimate | None]:
        seeds = [pool.measures for pool in self.pools.values()]
        return {name: estimate(seed.get(name) for seed in seeds) for name in seeds[0]}

    @cached_property
    def problem(self) -> str | None:
        """Why it shows nothing about its controller, if that holds for any of its seeds."""
        return next(filter(None, (pool.metrics.problem for pool in self.pools.values())), None)

    def mean(self, measure: Measure) -> float:
        return known.mean if (known := self.estimates[measure.name]) else math.nan

    @property
    def shortfall(self) -> float:
        """Lower is better: the error if there is a target Cp, else minus the reward."""
        tracks = self.objective.is_attachment and self.estimates[ERROR.name]
        shortfall = self.mean(ERROR) if tracks else -self.mean(self.objective.reward)
        return math.inf if math.isnan(shortfall) else shortfall

    def record(self) -> dict[str, Any]:
        good = [bool(pool.metrics.good) for pool in self.pools.values()]
        return {
            "group": self.group.key,
            "runs": self.group.name,
            "controller": self.controller,
            "rig": self.rig,
            "changes": self.changes,
            "simulated": self.simulated,
            **self.flow.model_dump(),
            "episode_kinds": " ".join(self.kinds),
            "episodes": sum(len(pool.entries) for pool in self.pools.values()),
            "seeds": len(good),
            "good_seeds": sum(good) if self.objective.is_attachment else None,
            "problem": self.problem,
            "task": self.objective.words,
            **estimate_columns(self.estimates),
        }


class Comparison:
    """Everything that a report says about some runs."""

    def __init__(self, runs: Sequence[RunSummary]) -> None:
        self.runs = runs
        # Figures draw only the first groups, which checks and calibrations must not crowd out.
        self.groups = _grouped(sorted((run for run in runs if run.entries), key=_is_bring_up))
        self.rigs: list[dict[str, str]] = []
        """The settings of each distinct rig; results number them from 1."""
        for group in self.groups:
            self.rig_number(group.own)
        self.results = [result for group in self.groups for result in self._results(group)]
        self.simulated = {entry.metadata.setup.simulated for run in runs for entry in run.entries}

    @cached_property
    def left_out(self) -> list[str]:
        empty = [
            f"{run.folder.path} has no readable episode" for run in self.runs if not run.entries
        ]
        return [problem for run in self.runs for problem in run.damage] + empty

    def rig_number(self, metadata: EpisodeMetadata) -> int:
        settings = logged_settings(metadata)
        rig = {key: value for key, value in settings.items() if key.startswith(_OF_THE_RIG)}
        if rig not in self.rigs:
            self.rigs.append(rig)
        return self.rigs.index(rig) + 1

    def marked(self, text: str, simulated: bool) -> str:
        """Where simulated and measured data meet, each simulated series says so."""
        return f"{text} (simulated)" if simulated and len(self.simulated) > 1 else text

    def condition(self, result: Result) -> str:
        rig = f", rig {result.rig}" if len(self.rigs) > 1 else ""
        return self.marked(f"{result.flow}{rig}", result.simulated)

    def at_home(self, result: Result) -> bool:
        """Whether it is from the rig, condition and settings that its run was made for."""
        run = result.group.runs[0]
        same_rig = result.rig == self.rig_number(run.own)
        return same_rig and not result.changes and result.flow in run.own_flows

    def _results(self, group: Group) -> list[Result]:
        results: dict[tuple[object, ...], Result] = {}
        for run in group.runs:
            own = logged_settings(run.own)
            # Episodes that chose come last, so that they only fill in where no fresh ones exist.
            for trial in sorted(run.pools, key=lambda trial: trial.kind in CHOOSING_KINDS):
                pool = run.pools[trial]
                if (controller := _controller_name(trial, run, group)) is None:
                    continue
                changes = in_words(
                    {
                        key: value
                        for key, value in logged_settings(trial.metadata).items()
                        if value != own.get(key) and not key.startswith(_OF_THE_RIG + _OF_LEARNING)
                    }
                )
                rig = self.rig_number(trial.metadata)
                exactly = trial.controller_json if trial.kind in BASELINE_KINDS else ""
                result = results.setdefault(
                    (controller, exactly, rig, changes, trial.flow),
                    Result(group, controller, rig, changes, trial),
                )
                joined = result.pools.setdefault(run, Pool())
                if not joined.entries or joined.entries[0].metadata.kind == trial.kind:
                    joined.entries += pool.entries
                    joined.error_counts += pool.error_counts
        return sorted(results.values(), key=self._order)

    def _order(self, result: Result) -> tuple[object, ...]:
        return (
            result.controller != POLICY,
            not self.at_home(result),
            result.rig,
            result.flow.aoa_deg,
            result.flow.speed_mps,
            # A map's luckiest cell must not stand before its winner.
            result.kinds == ["map"],
            result.shortfall,
        )


def by_objective(results: Iterable[Result]) -> dict[Objective, list[Result]]:
    comparable = defaultdict(list)
    for result in results:
        comparable[result.objective].append(result)
    return comparable


def _is_bring_up(run: RunSummary) -> bool:
    return all(entry.metadata.kind not in LEARNING_KINDS + RESULT_KINDS for entry in run.entries)


def _grouped(runs: Sequence[RunSummary]) -> list[Group]:
    groups: list[Group] = []
    alike: dict[tuple[object, ...], list[Group]] = defaultdict(list)
    for run in runs:
        peers = alike[run.entries[0].metadata.kind, *logged_settings(run.own).items()]
        # The same seed again is no new sample: it is a copy, or differs in a way not on record.
        lacking = (g for g in peers if all(r.seed != run.seed for r in g.runs))
        if (group := next(lacking, None)) is None:
            group = Group(len(groups))
            groups.append(group)
            peers.append(group)
        group.runs.append(run)
    return groups


def _controller_name(trial: Trial, run: RunSummary, group: Group) -> str | None:
    """None for the tests of weights that were not chosen: those make the learning curve."""
    parameters = trial.controller
    kind = str(parameters.pop("kind", "unknown"))
    if kind != "policy":
        return _baseline_name(kind, parameters)
    if parameters.get("version") == run.main_version:
        name = POLICY
    elif trial.kind == "test":
        return None
    else:
        whose = f" of seed {run.seed}" if len(group.runs) > 1 else ""
        name = f"policy version {parameters.get('version')}{whose}"
    return f"{name}, held" if trial.kind == "run" else name


def _baseline_name(kind: str, parameters: dict[str, Any]) -> str:
    words = []
    if kind == "pulsed":
        words.append(f"{parameters.pop('frequency_hz'):.3g} Hz, {parameters.pop('duty'):.0%}")
        if volts := [parameters.pop(key) for key in ("low_volts", "volts") if key in parameters]:
            words.append("–".join(f"{each:g}" for each in sorted(volts)) + " V")
    scalars = {k: v for k, v in parameters.items() if isinstance(v, int | float | str)}
    return f"{kind} {', '.join(filter(None, [*words, in_words(scalars)]))}".strip()


def shortened(text: str) -> str:
    """Cut in the middle, since names tend to differ at their ends."""
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def estimate_columns(estimates: Mapping[str, Estimate | None]) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for name, known in estimates.items():
        columns[name], columns[f"{name}_ci95"] = known or (None, None)
    return columns
