"""How well a twin foretells the logs that were held out of its fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airfoil_rl.twin.records import Array, Logs, spans
from airfoil_rl.twin.verification import Verification, verify

LEADS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
STALLED_PERCENTILE = 2


@dataclass(frozen=True)
class Forecast:
    lead_s: float
    twin: Verification
    no_change: Verification


@dataclass(frozen=True)
class Judgement:
    rms_error_cp: float
    """Of the free run, at the reward tap."""
    explained: float
    """The share of Cp's variance that the free run explains, averaged over the task's taps."""
    forecasts: list[Forecast]


def judge(logs: Logs, free_runs: Sequence[Array]) -> Judgement:
    """`free_runs` has the twin's Cp for each record, from the commands alone."""
    records = logs.records
    cp, free = np.concatenate([record.cp for record in records]), np.concatenate(free_runs)
    fitted = np.concatenate([record.fitted for record in records])
    held_out = np.concatenate([record.held_out for record in records])
    squared_error = np.mean((cp - free)[held_out] ** 2, axis=0)
    # Over all the logs, so that a quiet held-out episode does not condemn a good twin.
    variance = cp[fitted | held_out].var(axis=0).clip(1e-12)
    observed, free = cp[:, logs.reward_column], free[:, logs.reward_column]
    error = observed - free
    levels = logs.threshold_cp, np.percentile(observed[fitted], STALLED_PERCENTILE)

    forecasts = []
    for lead in sorted({max(1, round(lead_s * logs.task.rate_hz)) for lead_s in LEADS_S}):
        # A forecast is the free run, plus as much of the present error as lasts in the fitted logs.
        at = spans(fitted, lead)
        lasting = np.linalg.lstsq(error[at, None], error[at + lead])[0]
        if len(at := spans(held_out, lead)):
            twin, no_change = (
                verify(forecast, observed[at + lead], *levels)
                for forecast in (free[at + lead] + lasting * error[at], observed[at])
            )
            forecasts.append(Forecast(lead / logs.task.rate_hz, twin, no_change))
    return Judgement(
        rms_error_cp=float(np.sqrt(squared_error[logs.reward_column])),
        explained=float(np.mean((1 - squared_error / variance)[logs.task_columns])),
        forecasts=forecasts,
    )
