"""Means over seeds, with their confidence intervals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """Half the width of Student's interval; None for a single value."""


def estimate(values: Iterable[float | None]) -> Estimate | None:
    """From one value per seed. None if any is unknown, since the rest would be a biased few."""
    sample = np.array(list(values), dtype=float)
    if not len(sample) or np.isnan(sample).any():
        return None
    if len(sample) == 1:
        return Estimate(float(sample[0]), None)
    standard_error = sample.std(ddof=1) / np.sqrt(len(sample))
    margin = stdtrit(len(sample) - 1, (1 + CONFIDENCE) / 2) * standard_error
    return Estimate(float(sample.mean()), float(margin))
