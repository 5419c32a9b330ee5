"""How well an episode went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.settings import SETTLING_S
from airfoil_rl.task.calibration import ValveCurve
from airfoil_rl.task.rows import SHUT_SHARE, Floats, Rows, usable
from airfoil_rl.task.settings import ContinuousReward, Task

GOOD_ATTACHED_FRACTION = 0.95
GOOD_COMMAND_FRACTION = 0.50
LEAST_VALID_FRACTION = 0.8
SHORTEST_REST_TAIL_S = 0.2

TOO_SHORT = "too short to score"
TOO_FEW_VALID = f"not scored: fewer than {LEAST_VALID_FRACTION:.0%} of the ticks were valid"
ATTACHED_ANYWAY = "attached without blowing too, so this shows nothing about the controller"


@dataclass(frozen=True)
class Metrics:
    """A figure is None where it does not apply, or where there is no score."""

    attached_fraction: float | None = None
    command_fraction: float | None = None
    air_fraction: float | None = None
    error_p95: float | None = None
    error_max: float | None = None
    mean_cp: float | None = None
    mean_reward: float | None = None
    missed_deadlines: int = 0
    invalid_ticks: int = 0
    ticks: int = 0
    valid_fraction: float | None = None
    """The share of valid ticks, among those that a score should cover."""
    unblown_attached_fraction: float | None = None
    """At the end of the rests, with the valve shut."""
    problem: str | None = None
    """Why there is no score, or why the score shows nothing about the controller."""

    @property
    def surely_attached_fraction(self) -> float:
        """With invalid ticks counted as separated: a tap may fail just when the flow does."""
        return (self.attached_fraction or 0.0) * (self.valid_fraction or 1.0)

    @property
    def good(self) -> bool:
        """Whether the controller kept the flow attached on at most half the full command."""
        return (
            self.problem is None
            and self.command_fraction is not None
            and self.surely_attached_fraction >= GOOD_ATTACHED_FRACTION
            and self.command_fraction <= GOOD_COMMAND_FRACTION
        )


class Trace(NamedTuple):
    """What a score needs of one episode."""

    rows: Rows
    """The active ones, and the closing one."""
    reward: Floats
    unblown_attached_fraction: float | None = None
    rejection: str = ""


def score(
    traces: Sequence[Trace], task: Task, rig_taps: Sequence[float], valve: ValveCurve | None
) -> Metrics:
    """Pool one or more episodes, without the rejected ones.

    Faults are counted over all ticks; the other figures leave out each episode's first 0.5 s.
    """
    rejection = next((each.rejection for each in traces if each.rejection), "")
    traces = [each for each in traces if not each.rejection] or traces
    settling_ticks = round(SETTLING_S * task.rate_hz)

    def pooled(column: str, ticks: slice = slice(-1)) -> Floats:
        return np.concatenate([each.rows[column][ticks] for each in traces])

    valid = pooled("valid") == 1
    due = np.concatenate([_has_settled(each.rows[:-1], settling_ticks) for each in traces])
    scored = due & valid
    counts = Metrics(
        missed_deadlines=int(pooled("missed").sum()),
        invalid_ticks=int((~valid).sum()),
        ticks=len(due),
        valid_fraction=float(valid[due].mean()) if due.any() else None,
    )
    if traces[0].rejection:
        return replace(counts, problem=f"not scored: {rejection}")
    if (counts.valid_fraction or 0) < LEAST_VALID_FRACTION:
        return replace(counts, problem=TOO_FEW_VALID if due.any() else TOO_SHORT)

    cp = pooled("cp")[scored, rig_taps.index(task.reward.tap)]
    volts = pooled("volts")
    reward = np.concatenate([each.reward for each in traces])
    error = abs(cp - task.reward.target_cp) if isinstance(task.reward, ContinuousReward) else None
    air = air_fractions(volts, valve, task.max_volts) if valve else None
    attached = float(np.mean(cp > task.reward.threshold_cp))
    command = float(volts[scored].mean(dtype=float) / task.max_volts)
    rests = [each.unblown_attached_fraction for each in traces]
    return replace(
        counts,
        attached_fraction=attached,
        command_fraction=command,
        air_fraction=None if air is None else float(air[scored].mean(dtype=float)),
        error_p95=None if error is None else float(np.percentile(error, 95)),
        error_max=None if error is None else float(error.max()),
        mean_cp=float(cp.mean(dtype=float)),
        mean_reward=mean_reward(reward, scored, pooled("valid", slice(1, None))),
        unblown_attached_fraction=_mean_of_known(rests),
        problem=ATTACHED_ANYWAY if is_attached_anyway(attached, command, rests) else None,
    )


def mean_reward(reward: Floats, scored: NDArray[np.bool_], next_valid: Floats) -> float | None:
    """A reward comes from the next reading, so that one must be valid too."""
    reward = reward[scored & (next_valid == 1)]
    return float(reward.mean(dtype=float)) if len(reward) and np.isfinite(reward).all() else None


def is_attached_anyway(attached: float, command: float, rests: Sequence[float | None]) -> bool:
    """Whether attached flow needed no controller, by the command or the rests' attached shares."""
    needs_no_air = command <= SHUT_SHARE or (_mean_of_known(rests) or 0) >= GOOD_ATTACHED_FRACTION
    return needs_no_air and attached >= GOOD_ATTACHED_FRACTION


def _mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return sum(known) / len(known) if known else None


def attached_in_rest(lead_in: Rows, task: Task, rig_taps: Sequence[float]) -> float | None:
    """The share of attached ticks once the rest has settled; None if it is too short to tell."""
    tail = lead_in[round(SETTLING_S * task.rate_hz) :]
    if len(tail) < SHORTEST_REST_TAIL_S * task.rate_hz or tail["volts"].any():
        return None
    cp = tail["cp"][tail["valid"] == 1, rig_taps.index(task.reward.tap)]
    return float(np.mean(cp > task.reward.threshold_cp)) if len(cp) else None


def settled(rows: Rows, settling_ticks: int) -> NDArray[np.bool_]:
    """The rows that a score covers."""
    return usable(rows) & _has_settled(rows, settling_ticks)


def _has_settled(rows: Rows, settling_ticks: int) -> NDArray[np.bool_]:
    """Whether control has acted for long enough, since the start or a pause."""
    index = np.arange(len(rows))
    control_began = np.maximum.accumulate(np.where(rows["paused"], index + 1, 0))
    return np.asarray(index - control_began >= settling_ticks)


def jet_speeds_mps(volts: Floats, valve: ValveCurve) -> Floats:
    """The steady jet speed of each command, on the branch by which it was reached."""
    change = np.diff(volts, prepend=0)
    last_change = np.maximum.accumulate(np.where(change != 0, np.arange(len(volts)), 0))
    rising = np.interp(volts, valve.volts, valve.rising_mps)
    falling = np.interp(volts, valve.volts, valve.falling_mps)
    return np.where(change[last_change] < 0, falling, rising).astype(np.float32)


def air_fractions(volts: Floats, valve: ValveCurve, max_volts: float) -> Floats | None:
    """Jet speed over that at the full command; None if even that gives no flow."""
    full_mps = float(np.interp(max_volts, valve.volts, valve.rising_mps))
    return jet_speeds_mps(volts, valve) / full_mps if full_mps > 0 else None
