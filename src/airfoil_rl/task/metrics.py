"""How well an episode went."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.config.calibration import ValveCurve
from airfoil_rl.config.settings import SETTLING_S
from airfoil_rl.config.task import ContinuousReward, Task
from airfoil_rl.task.rows import Floats, Rows, usable

GOOD_ATTACHED_FRACTION = 0.95
GOOD_COMMAND_FRACTION = 0.50


@dataclass(frozen=True)
class Metrics:
    """A figure is None where it does not apply, or where no tick could be scored."""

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

    @property
    def good(self) -> bool:
        """Whether the flow stayed attached on at most half the full command."""
        return (
            self.attached_fraction is not None
            and self.command_fraction is not None
            and self.attached_fraction >= GOOD_ATTACHED_FRACTION
            and self.command_fraction <= GOOD_COMMAND_FRACTION
        )


def score(
    episodes: Sequence[tuple[Rows, Floats]],
    task: Task,
    rig_taps: Sequence[float],
    valve: ValveCurve | None,
) -> Metrics:
    """Pool the active rows and rewards of one or more episodes.

    Faults are counted over all of them; the other figures leave out each one's first 0.5 s.
    """
    settling_ticks = round(SETTLING_S * task.rate_hz)

    def pooled(column: str) -> Floats:
        return np.concatenate([rows[column] for rows, _ in episodes])

    scored = np.concatenate([settled(rows, settling_ticks) for rows, _ in episodes])
    missed, invalid = int(pooled("missed").sum()), int((pooled("valid") == 0).sum())
    if not scored.any():
        return Metrics(missed_deadlines=missed, invalid_ticks=invalid, ticks=len(scored))

    cp = pooled("cp")[scored, rig_taps.index(task.reward.tap)]
    volts = pooled("volts")
    reward = np.concatenate([reward for _, reward in episodes])[scored]
    error = abs(cp - task.reward.target_cp) if isinstance(task.reward, ContinuousReward) else None
    air = air_fractions(volts, valve, task.max_volts) if valve else None
    return Metrics(
        attached_fraction=float(np.mean(cp > task.reward.threshold_cp)),
        command_fraction=float(volts[scored].mean(dtype=float) / task.max_volts),
        air_fraction=None if air is None else float(air[scored].mean(dtype=float)),
        error_p95=None if error is None else float(np.percentile(error, 95)),
        error_max=None if error is None else float(error.max()),
        mean_cp=float(cp.mean(dtype=float)),
        mean_reward=float(reward.mean(dtype=float)) if np.isfinite(reward).all() else None,
        missed_deadlines=missed,
        invalid_ticks=invalid,
        ticks=len(scored),
    )


def settled(rows: Rows, settling_ticks: int) -> NDArray[np.bool_]:
    """Usable rows, once control has acted for long enough since the start or a pause."""
    index = np.arange(len(rows))
    control_began = np.maximum.accumulate(np.where(rows["paused"], index + 1, 0))
    return np.asarray(usable(rows) & (index - control_began >= settling_ticks))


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
