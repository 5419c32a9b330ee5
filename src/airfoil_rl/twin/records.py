"""Logs as a fit sees them: commands and pressures, and nothing of the rig that gave them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.channels import tap_name
from airfoil_rl.task.flow import Flow, Wing
from airfoil_rl.task.settings import Task

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Record:
    """One condition's episodes end to end, starting from rest. Every array has a row per tick."""

    flow: Flow
    volts: Array
    cp: Array
    """Ticks by taps. Finite everywhere, but meaningful only where `measured`."""
    fitted: Mask
    held_out: Mask

    @property
    def measured(self) -> Mask:
        return self.fitted | self.held_out


@dataclass(frozen=True)
class Logs:
    task: Task
    wing: Wing
    taps: tuple[float, ...]
    records: tuple[Record, ...]

    @property
    def max_volts(self) -> float:
        return self.task.actuators[0].max

    @property
    def tap(self) -> float:
        """The scored one."""
        return next(tap for tap in self.taps if tap_name(tap) == self.task.reward.scored_tap)

    @property
    def threshold_cp(self) -> float:
        return self.task.threshold_cp or 0.0

    @property
    def reward_column(self) -> int:
        return self.taps.index(self.tap)

    @property
    def task_columns(self) -> list[int]:
        """The taps that a policy sees or is scored on."""
        wanted = {*self.task.observation.taps, self.tap}
        return [column for column, tap in enumerate(self.taps) if tap in wanted]

    def __str__(self) -> str:
        fitted_s, held_out_s = (
            np.sum([(each.fitted.sum(), each.held_out.sum()) for each in self.records], axis=0)
            / self.task.rate_hz
        )
        conditions = "; ".join(str(record.flow) for record in self.records)
        return f"{fitted_s:.0f} s to fit and {held_out_s:.0f} s held out, at {conditions}"

    def fitted_cp(self) -> Array:
        return np.concatenate([record.cp[record.fitted] for record in self.records])


def spans(mask: Mask, ticks: int) -> NDArray[np.intp]:
    """Every tick at which the mask holds, as it does `ticks` later."""
    return np.flatnonzero(mask[: max(0, len(mask) - ticks)] & mask[ticks:])
