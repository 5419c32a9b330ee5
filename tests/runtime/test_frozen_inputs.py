"""A frozen tap is caught quickly, and a quiet or coarse one is not taken for it."""

import numpy as np
import pytest

from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import RigError
from airfoil_rl.rig.frozen_inputs import FrozenInputs

CONFIG = load_config("pi-i2c.yaml")
SIGNALS = CONFIG.channels.signals
NOISE = np.random.default_rng(0).standard_normal(6000)


def ticks_survived(pressures_pa, blowing=True):
    frozen = FrozenInputs(CONFIG, "the sensors")
    for tick, pressure_pa in enumerate(pressures_pa):
        try:
            frozen.record(tick, [float(pressure_pa)] * len(SIGNALS), None, blowing)
        except RigError:
            return tick
    return None


def then_still(pressures_pa, ticks):
    return np.pad(pressures_pa, (0, ticks), mode="edge")


@pytest.mark.parametrize("live_pa", [NOISE, np.round(2 * NOISE), np.sin(np.arange(6000) * 0.7)])
def test_a_tap_that_stops_dead_is_caught_within_its_limit(live_pa):
    for stop in range(100, 150):
        assert stop <= ticks_survived(then_still(live_pa[:stop], 100)) < stop + 40


def test_a_tap_that_never_moves_is_caught_once_the_valve_opens():
    assert ticks_survived(np.zeros(100)) < 40
    assert ticks_survived(np.zeros(600), blowing=False) is None


@pytest.mark.parametrize("rounded", [np.float32, np.round])
def test_a_tap_without_noise_may_settle_but_not_for_ever(rounded):
    settling_pa = rounded(-3 - 30 * 0.7 ** np.arange(60))
    assert ticks_survived(then_still(settling_pa, 600)) is None
    assert ticks_survived(then_still(settling_pa, 1000))


def test_a_coarse_tap_whose_last_digit_seldom_flickers_is_healthy():
    assert ticks_survived(np.r_[1, np.round(0.25 * NOISE)]) is None


def test_a_tap_that_has_rested_before_may_do_so_straight_after_pulses():
    assert ticks_survived(np.r_[1, np.zeros(100), np.tile([1, 0], 50), np.zeros(100)]) is None
