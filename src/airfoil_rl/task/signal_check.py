"""What the pattern of a sensor's samples gives away: clipping, slow updates, or a real flow."""

import math

import numpy as np

from airfoil_rl.settings import Config
from airfoil_rl.task.rows import Floats, Rows

WINDOW_S = 2.0
FEWEST_LEVELS = 8
"""A sensor that shows fewer different values is too coarse or too quiet to be judged."""
CLIPPED_SHARE, CLIPPED_EXCESS, FEWEST_VISITS, ABRUPT_COUNTS = 0.15, 4, 5, 2.5
SLOWEST_PITOT_S = 0.25
FAINTEST_RIPPLE_CP = 0.002
# A chance correlation stays within this many standard errors.
SIGNIFICANT = 3.5


def signal_problem(rows: Rows, config: Config) -> str:
    """The first input that is clipped or stale in these consecutive rows, if any is."""
    rate_hz, step_ticks = config.loop.rate_hz, config.task.step_ticks
    inputs = [
        (f"The tap at x/c {tap:g}", rows["pressure_pa"][:, column], 2 * step_ticks)
        for column, tap in enumerate(config.rig.tap_positions)
    ]
    inputs.append(("The pitot", rows["pitot_pa"], max(2, config.loop.ticks(SLOWEST_PITOT_S))))
    for name, samples_pa, longest_ticks in inputs:
        samples_pa = samples_pa[np.isfinite(samples_pa)]
        if ticks := _ticks_per_update(samples_pa, longest_ticks):
            return (
                f"{name} is stale: it has a new value only every {1000 * ticks / rate_hz:.0f} ms. "
                "Make its device sample faster, or lower loop.rate_hz."
            )
        if (limit_pa := _clipped_at(samples_pa)) is not None:
            return (
                f"{name} is clipped at {limit_pa:.1f} Pa, so its sensor or converter has too "
                "narrow a range for this speed."
            )
    return ""


def has_ripple(cp: Floats, column: int) -> bool:
    """Whether a tap moves with the other taps, or with its own past. Sensor noise does neither."""
    centred = cp - cp.mean(axis=0)
    own = centred[:, column]
    if own.std() < FAINTEST_RIPPLE_CP:
        return False
    scaled = centred / np.maximum(centred.std(axis=0), 1e-9)
    correlations = np.array([own[lag:] @ scaled[: len(own) - lag] for lag in range(3)])
    correlations[0, column] = 0
    return bool(abs(correlations).max() / own.std() > SIGNIFICANT * math.sqrt(len(own)))


def _ticks_per_update(samples: Floats, longest_ticks: int) -> float | None:
    """For a noisy signal that stands still for longer than that after each change."""
    steps = np.diff(samples)
    changes = np.flatnonzero(steps)
    if len(changes) < 5 or np.percentile(holds := np.diff(changes), 10) <= longest_ticks:
        return None
    # A coarse sensor also holds its value, but it moves by whole counts or in one direction.
    turns = np.count_nonzero(np.diff(np.sign(steps[changes])))
    is_fine = len(np.unique(samples)) >= min(FEWEST_LEVELS, len(changes))
    return float(np.median(holds)) if is_fine and turns >= len(changes) / 3 else None


def _clipped_at(samples: Floats) -> float | None:
    """The end of the range at which the samples pile up again and again."""
    levels, counts = np.unique(samples, return_counts=True)
    if len(levels) < FEWEST_LEVELS:
        return None
    for end, inner in ((0, slice(1, 4)), (-1, slice(-4, -1))):
        if counts[end] >= max(CLIPPED_SHARE * len(samples), CLIPPED_EXCESS * counts[inner].max()):
            # A coarse sensor also piles up at a steady pressure, but it arrives by single counts.
            arrivals = abs(np.diff(samples))[np.diff((samples == levels[end]).astype(int)) == 1]
            is_abrupt = arrivals > ABRUPT_COUNTS * np.diff(levels).min()
            if is_abrupt.sum() >= max(FEWEST_VISITS, len(arrivals) / 2):
                return float(levels[end])
    return None
