import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airfoil_rl.analysis.spectra import amplitude_spectrum, f_plus
from airfoil_rl.analysis.statistics import estimate


def sine(frequency_hz, amplitude=1.0, rate_hz=100, duration_s=4.5, phase=0.0):
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    return amplitude * np.sin(2 * np.pi * frequency_hz * time_s + phase)


@given(
    share=st.floats(0.02, 0.48),
    amplitude=st.floats(0.001, 5),
    phase=st.floats(0, 7),
    rate_hz=st.sampled_from([100, 250, 1000]),
    duration_s=st.sampled_from([4.5, 7.01, 30]),
)
def test_a_sine_reads_its_frequency_and_amplitude(share, amplitude, phase, rate_hz, duration_s):
    signal = 2.5 + sine(share * rate_hz, amplitude, rate_hz, duration_s, phase)
    peak = amplitude_spectrum(signal, rate_hz).peak
    assert peak.frequency_hz == pytest.approx(share * rate_hz, abs=0.03)
    assert peak.amplitude == pytest.approx(amplitude, rel=0.015)
    assert peak.power_share > 0.99


def test_two_tones_are_told_apart_and_the_mean_is_no_peak():
    spectrum = amplitude_spectrum(4 + sine(6.5, 0.5) + sine(33, 1), 100)
    assert spectrum.mean == pytest.approx(4, abs=0.01)
    heights = np.interp([0, 6.5, 20, 33], spectrum.frequency_hz, spectrum.amplitude)
    assert heights == pytest.approx([0, 0.5, 0, 1], abs=0.01)
    assert spectrum.peak.power_share == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("period", "frequency_hz", "amplitude"), [([5, 5, 0, 0], 25, 2.5 * 2**0.5), ([5, 0], 50, 2.5)]
)
def test_a_pulse_train_reads_its_fundamental_even_at_half_the_rate(period, frequency_hz, amplitude):
    peak = amplitude_spectrum(period * 120, 100).peak
    assert peak[:2] == pytest.approx((frequency_hz, amplitude), rel=0.005)


def test_noise_has_no_main_frequency():
    noise = np.random.default_rng(0).normal(size=450)
    assert amplitude_spectrum(noise, 100).peak.power_share < 0.1


@pytest.mark.parametrize("signal", [[], [1.0], [4.9] * 450])
def test_a_constant_has_no_peak(signal):
    assert amplitude_spectrum(signal, 100).peak is None


def test_f_plus_matches_the_papers_values():
    assert f_plus(np.array([6.5, 25, 33]), 0.2, 10) == pytest.approx([0.13, 0.50, 0.66])
    assert f_plus(25, 0.2, 8) == pytest.approx(0.625)


def test_the_interval_is_students():
    assert estimate([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-3)
    assert estimate([2]) == (2, None)
    assert estimate([1, None]) is None
