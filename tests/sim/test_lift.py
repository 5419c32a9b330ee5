"""Lift, and sections along the span."""

import numpy as np
import pytest

from airfoil_rl.config.loading import load_config
from airfoil_rl.rig.sim.rig import SimRig
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.task.flow import Flow, Wing

THREE = load_config("three-valves.yaml").rig.without_noise()
ONE = SimSettings().without_noise()


def mean_lift_n(rig, volts, **condition):
    sim, lifts = SimRig(rig, Wing(), Flow(**condition), 100, 0), []
    for _ in range(300):
        lifts.append(sim.read().values[-1])
        sim.write(volts)
    return np.mean(lifts[200:])


def test_attached_lift_is_q_times_area_times_the_lift_curve():
    for speed_mps in (10, 20):
        expected = Flow(speed_mps=speed_mps).q_pa * Wing().chord_m * 0.4 * 0.085 * 8
        lift = mean_lift_n(ONE, [0], aoa_deg=8, speed_mps=speed_mps)
        assert lift == pytest.approx(expected, rel=1e-3)


def test_stall_loses_lift_and_blowing_wins_it_back():
    assert mean_lift_n(ONE, [0]) / mean_lift_n(ONE, [5]) == pytest.approx(0.55, abs=0.03)


def test_each_valve_acts_on_its_own_section_and_the_tip_needs_none():
    shut = mean_lift_n(THREE, [0, 0, 0])
    root, middle, tip = (mean_lift_n(THREE, volts) - shut for volts in 5 * np.eye(3))
    assert min(root, middle) > 0.15 * shut
    assert abs(tip) < 0.001 * shut
    assert mean_lift_n(THREE, [5, 5, 0]) - shut == pytest.approx(root + middle, rel=1e-6)
