"""The numbers that are read from a run's logs, to be set against the paper's findings."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airfoil_rl.analysis.spectra import amplitude_spectrum, f_plus
from airfoil_rl.storage.episode import Episode, pooled_metrics
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.setup import Setup

AS_TRAINED = "as trained"
NEARLY_SHUT = 0.1
# Segments of 1 s make a peak 4 Hz wide, so that a wandering oscillation still counts as one.
SEGMENT_S = 1.0
SMALLEST_PEAK_VOLTS = 0.05
STEP_SETTLING_S = 2.0

Values = dict[str, float]


class Quantity(NamedTuple):
    words: str
    format: str
    unit: str = ""

    def show(self, value: float) -> str:
        if not math.isfinite(value):
            return "none" if math.isnan(value) else "never"
        return format(value, f"z{self.format}").replace("-", "−") + self.unit


QUANTITIES = {
    "cp_before": Quantity("Cp before", ".2f"),
    "cp_after": Quantity("Cp after", ".2f"),
    "attached": Quantity("attached", ".0%"),
    "command": Quantity("command", ".0%"),
    "mean_volts": Quantity("mean", ".1f", " V"),
    "low_volts": Quantity("low", ".1f", " V"),
    "high_volts": Quantity("high", ".1f", " V"),
    "f_plus": Quantity("F⁺", ".2f"),
    "peak_share": Quantity("peak's share", ".0%"),
    "low_cp": Quantity("low Cp", ".2f"),
    "error_p95": Quantity("error p95", ".3f"),
    "trained_error_p95": Quantity("as trained", ".3f"),
    "error_max": Quantity("largest error", ".3f"),
    "ripple": Quantity("ripple", ".2f", "×"),
    "shut_episodes": Quantity("shut episodes", ".0f"),
    "best_s": Quantity("best after", ".0f", " s"),
    "good_s": Quantity("first good after", ".0f", " s"),
    "decline": Quantity("decline", ".3f"),
}


def cp_and_volts(rows: Rows, setup: Setup) -> tuple[Floats, Floats]:
    """At the scored tap, and of the paper's one valve."""
    return rows["signal"][:, setup.scored_column], rows["command"][:, 0]


def step_values(episode: Episode) -> Values:
    """Of steady blowing that follows a long rest."""
    setup = episode.metadata.setup
    cp, _ = cp_and_volts(episode.rows, setup)
    settling, step = setup.ticks(STEP_SETTLING_S), episode.lead_in_ticks
    return {"cp_before": cp[settling:step].mean(), "cp_after": cp[step + settling :].mean()}


def run_values(run: Path) -> dict[str, Values]:
    """For each condition at which the run's best policy was evaluated."""
    episodes = [episode for episode in RunFolder.existing(run).episodes() if episode.complete]
    home = episodes[0].metadata.flow
    fresh = defaultdict(list)
    for episode in episodes:
        if episode.metadata.kind == "evaluate":
            flow = episode.metadata.flow
            fresh[AS_TRAINED if flow == home else str(flow)].append(episode)
    values = {condition: policy_values(each) for condition, each in fresh.items()}
    for each in values.values():
        each["ripple"] = each["cp_deviation"] / values[AS_TRAINED]["cp_deviation"]
        each["trained_error_p95"] = values[AS_TRAINED].get("error_p95", math.nan)
    values[AS_TRAINED] |= learning_values(episodes)
    return values


def policy_values(episodes: list[Episode]) -> Values:
    metadata, setup = episodes[0].metadata, episodes[0].metadata.setup
    rows = np.concatenate([each.active[setup.settling_ticks :] for each in episodes])
    cp, volts = cp_and_volts(rows, setup)
    metrics = pooled_metrics(episodes)
    peak = amplitude_spectrum(volts, setup.rate_hz, SEGMENT_S).peak
    peak_hz, peak_share = math.nan, 0.0
    if peak and peak.amplitude >= SMALLEST_PEAK_VOLTS:
        peak_hz, peak_share = peak.frequency_hz, peak.power_share
    values = {
        "attached": metrics.attached_fraction,
        "command": metrics.command_fraction,
        "error_p95": metrics.error_p95,
        "error_max": metrics.error_max,
        "mean_volts": volts.mean(),
        "low_volts": np.percentile(volts, 5),
        "high_volts": np.percentile(volts, 95),
        "f_plus": f_plus(peak_hz, setup.wing.chord_m, metadata.flow.speed_mps),
        "peak_share": peak_share,
        "low_cp": np.percentile(cp, 5),
        "cp_deviation": cp.std(),
    }
    return {name: float(value) for name, value in values.items() if value is not None}


def learning_values(episodes: Sequence[Episode]) -> Values:
    """Times are exploring flow, as in the paper, where 60 episodes are 300 s."""
    exploring = [episode.metrics for episode in episodes if episode.metadata.kind == "train"]
    tests = [episode for episode in episodes if episode.metadata.kind == "test"]
    rewards = np.array([test.metrics.mean_reward for test in tests])
    good_s = (test.metadata.explored_s for test in tests if test.metrics.good)
    return {
        "shut_episodes": sum((each.command_fraction or 0) < NEARLY_SHUT for each in exploring),
        "best_s": tests[rewards.argmax()].metadata.explored_s,
        "good_s": min(good_s, default=math.inf),
        "decline": rewards.max() - rewards[-1],
    }
