"""Amplitude spectra, and the reduced frequency F⁺."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Frequency = TypeVar("Frequency", float, NDArray[np.float64])

# A tone between two bins would read up to 15% low; on a grid this much finer, under 1%.
_OVERSAMPLING = 4
# A Hann window spreads a tone over two bins on either side.
_LOBE_BINS = 2
_ROUNDING_NOISE = 1e-9


class Peak(NamedTuple):
    frequency_hz: float
    amplitude: float
    power_share: float
    """The share of the signal's variance in this peak: 1 for a sine, near 0 for noise."""


class Spectrum(NamedTuple):
    frequency_hz: NDArray[np.float64]
    amplitude: NDArray[np.float64]
    """A sine of amplitude A reads A at its frequency. The mean is taken out first."""
    mean: float

    @property
    def peak(self) -> Peak | None:
        """The highest one; None if the signal is constant."""
        top = int(self.amplitude.argmax())
        if self.amplitude[top] <= _ROUNDING_NOISE:
            return None
        power = self.amplitude**2
        reach = _LOBE_BINS * _OVERSAMPLING
        share = power[max(top - reach, 0) : top + reach + 1].sum() / power.sum()
        return Peak(float(self.frequency_hz[top]), float(self.amplitude[top]), float(share))


def amplitude_spectrum(signal: ArrayLike, rate_hz: float, segment_s: float = 5.0) -> Spectrum:
    """The one-sided spectrum of evenly spaced samples, under a Hann window.

    A signal longer than `segment_s` is averaged over overlapping segments (Welch's method).
    """
    samples = np.asarray(signal, dtype=np.float64)
    if not len(samples):
        return Spectrum(np.zeros(1), np.zeros(1), 0.0)
    length = min(len(samples), max(round(segment_s * rate_hz), 2))
    count = int(np.ceil(2 * (len(samples) - length) / length)) + 1
    starts = np.linspace(0, len(samples) - length, count).round().astype(int)
    window = np.hanning(length + 2)[1:-1]
    grid = length * _OVERSAMPLING
    power = np.zeros(grid // 2 + 1)
    for start in starts:
        segment = samples[start : start + length]
        ripple = segment - np.average(segment, weights=window)
        power += abs(np.fft.rfft(ripple * window, grid)) ** 2
    # A valve that toggles at every tick has its tone at half the rate, where it coincides with
    # its own mirror image and would read double.
    mirror = abs(np.fft.rfft(window, grid))[::-1]
    amplitude = 2 * np.sqrt(power / count) / (window.sum() + mirror)
    frequency_hz = np.arange(len(power), dtype=np.float64) * rate_hz / grid
    return Spectrum(frequency_hz, amplitude, float(samples.mean()))


def f_plus(frequency_hz: Frequency, chord_m: float, speed_mps: float) -> Frequency:
    """The reduced frequency, f·c/U."""
    return frequency_hz * chord_m / speed_mps
