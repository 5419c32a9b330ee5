"""The fixed time step that the models share, and exact factors for linear systems on it."""

import cmath
import math
from collections.abc import Iterator
from itertools import chain, count

import numpy as np

STEP_S = 0.001
NOISE_BLOCK = 512


def lag_share(time_constant_s: float) -> float:
    """The share of the way to its target that a first-order lag covers in one step."""
    return -math.expm1(-STEP_S / time_constant_s) if time_constant_s else 1.0


def oscillator_pole(frequency_hz: float, quality: float) -> complex:
    """The factor by which a damped oscillator's complex amplitude changes in one step."""
    damping = 0.5 / quality
    return cmath.exp(
        math.tau * frequency_hz * STEP_S * complex(-damping, math.sqrt(1 - damping**2))
    )


def white_noise(rng: np.random.Generator) -> Iterator[float]:
    """Endless unit normal numbers. Drawing them in blocks is ten times cheaper than singly."""
    return chain.from_iterable(rng.standard_normal(NOISE_BLOCK).tolist() for _ in count())
