"""What the pattern of a sensor's samples gives away: clipping, slow updates, or a real flow."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from airfoil_rl.task.advice import capitalised
from airfoil_rl.task.channels import Actuator, Signal
from airfoil_rl.task.rows import Floats, Rows
from airfoil_rl.task.setup import Setup

WINDOW_S = 2.0
FEWEST_LEVELS = 8
"""A sensor that shows fewer different values is too coarse or too quiet to be judged."""
CLIPPED_SHARE, CLIPPED_EXCESS, FEWEST_VISITS, ABRUPT_COUNTS = 0.15, 4, 5, 2.5
AT_STOP_SHARE = 0.02
"""Of an actuator's range: how well a measured position agrees with its command."""
SLOWEST_PITOT_S = 0.25
FAINTEST_RIPPLE_CP = 0.002
# A chance correlation stays within this many standard errors.
SIGNIFICANT = 3.5


def signal_problem(rows: Rows, setup: Setup) -> str:
    """The first input that is clipped or stale in these consecutive rows, if any is."""
    task = setup.task
    # A signal that is only logged, such as a slow flow meter, may update as slowly as it likes.
    used = {*task.observation.names, *task.reward.names}
    inputs: list[tuple[str, Signal | None, Floats, int]] = [
        (
            capitalised(signal.title),
            signal,
            rows["reading"][:, column],
            2 * task.step_ticks if signal.is_tap or signal.name in used else len(rows),
        )
        for column, signal in enumerate(setup.channels.signals)
    ]
    inputs.append(("The pitot", None, rows["pitot_pa"], max(2, setup.ticks(SLOWEST_PITOT_S))))
    for name, signal, samples, longest_ticks in inputs:
        samples = samples[np.isfinite(samples)]
        # Most inputs seldom repeat a value, and need no closer look.
        if np.count_nonzero(np.diff(np.sort(samples)) == 0) < CLIPPED_SHARE * len(samples) - 1:
            continue
        if ticks := _ticks_per_update(samples, longest_ticks):
            return (
                f"{name} is stale: it has a new value only every {1000 * ticks / task.rate_hz:.0f} "
                "ms. Make its device sample faster, or lower loop.rate_hz."
            )
        for limit in _piled_up_at(samples):
            if not (signal and _is_own_limit(limit, signal, task.actuators)):
                value = f"{limit:.1f}" if abs(limit) >= 1 else f"{limit:.2g}"
                return (
                    f"{name} is clipped at {value} {signal.reading_unit if signal else 'Pa'}, so "
                    "its sensor or converter has too narrow a range for this speed."
                )
    return ""


def _is_own_limit(value: float, signal: Signal, actuators: Sequence[Actuator]) -> bool:
    """Whether the quantity itself may end here: a flow at 0, or an angle at its flap's stop."""
    is_at_stop = any(
        abs(value - stop) <= AT_STOP_SHARE * (each.max - each.min)
        for each in actuators
        if each.unit == signal.unit
        for stop in (each.min, each.safe, each.max)
    )
    return not signal.is_tap and (value == 0 or is_at_stop)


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
    if len(changes) < 5 or np.sort(holds := np.diff(changes))[len(holds) // 10] <= longest_ticks:
        return None
    # A coarse sensor also holds its value, but it moves by whole counts or in one direction.
    turns = np.count_nonzero(np.diff(np.sign(steps[changes])))
    is_fine = len(np.unique(samples)) >= min(FEWEST_LEVELS, len(changes))
    return float(np.median(holds)) if is_fine and turns >= len(changes) / 3 else None


def _piled_up_at(samples: Floats) -> Iterator[float]:
    """The ends of the range at which the samples pile up again and again."""
    levels, counts = np.unique(samples, return_counts=True)
    if len(levels) < FEWEST_LEVELS:
        return
    for end, inner in ((0, slice(1, 4)), (-1, slice(-4, -1))):
        if counts[end] >= max(CLIPPED_SHARE * len(samples), CLIPPED_EXCESS * counts[inner].max()):
            # A coarse sensor also piles up at a steady pressure, but it arrives by single counts.
            arrivals = abs(np.diff(samples))[np.diff((samples == levels[end]).astype(int)) == 1]
            is_abrupt = arrivals > ABRUPT_COUNTS * np.diff(levels).min()
            if is_abrupt.sum() >= max(FEWEST_VISITS, len(arrivals) / 2):
                yield float(levels[end])
