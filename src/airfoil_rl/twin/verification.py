"""Scores of yes/no forecasts of separation, as weather forecasts are verified."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

LEVELS = 3
ROC_POINTS = 41


@dataclass(frozen=True)
class Verification:
    """A score is None where the cases that it divides by never occurred."""

    hits: int
    misses: int
    false_alarms: int
    correct_negatives: int
    fraction_correct: float | None
    miss_rate: float | None
    """Of the separated cases, those not forecast."""
    false_alarm_rate: float | None
    """Of the attached cases, those forecast as separated."""
    false_alarm_ratio: float | None
    """Of the forecasts of separation, those that were wrong."""
    threat_score: float | None
    """Hits over hits, misses and false alarms."""
    right_level: float | None
    one_level_too_high: float | None
    one_level_too_low: float | None
    """Shares of the hits. The rest are two levels out."""
    roc_area: float | None
    roc: list[tuple[float, float]]
    """False-alarm rate and hit rate, as the forecast's threshold moves."""


def verify(
    forecast_cp: NDArray[np.float64],
    observed_cp: NDArray[np.float64],
    threshold_cp: float,
    stalled_cp: float,
) -> Verification:
    """Separation is Cp at or below the threshold, in three equal levels down to `stalled_cp`."""
    edges = np.linspace(threshold_cp, min(stalled_cp, threshold_cp), LEVELS, endpoint=False)
    forecast, observed = ((cp[:, None] <= edges).sum(axis=1) for cp in (forecast_cp, observed_cp))
    warned, separated = forecast > 0, observed > 0
    negatives, false_alarms, misses, hits = np.bincount(
        2 * separated + warned, minlength=4
    ).tolist()
    too_high_by = (forecast - observed)[warned & separated]
    right, high, low = (_share(int(np.sum(too_high_by == by)), hits) for by in (0, 1, -1))
    return Verification(
        hits=hits,
        misses=misses,
        false_alarms=false_alarms,
        correct_negatives=negatives,
        fraction_correct=_share(hits + negatives, len(observed)),
        miss_rate=_share(misses, hits + misses),
        false_alarm_rate=_share(false_alarms, false_alarms + negatives),
        false_alarm_ratio=_share(false_alarms, false_alarms + hits),
        threat_score=_share(hits, hits + misses + false_alarms),
        right_level=right,
        one_level_too_high=high,
        one_level_too_low=low,
        roc_area=_roc_area(forecast_cp, separated),
        roc=_roc(forecast_cp, separated),
    )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _roc_area(forecast_cp: NDArray[np.float64], separated: NDArray[np.bool_]) -> float | None:
    """How often a separated case has a lower forecast than an attached one; ties count half."""
    events = int(separated.sum())
    wins = float(rankdata(-forecast_cp)[separated].sum()) - events * (events + 1) / 2
    return _share(wins, events * (len(separated) - events))


def _roc(
    forecast_cp: NDArray[np.float64], separated: NDArray[np.bool_]
) -> list[tuple[float, float]]:
    if separated.all() or not separated.any():
        return []
    warned = forecast_cp[:, None] <= np.quantile(forecast_cp, np.linspace(0, 1, ROC_POINTS))
    rates = (warned[cases].mean(axis=0).tolist() for cases in (~separated, separated))
    return [(0.0, 0.0), *zip(*rates, strict=True)]
