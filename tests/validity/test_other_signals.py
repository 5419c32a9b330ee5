"""Healthy signals that a tap's rules would take for faulty, and faulty ones of any size."""

import numpy as np
import pytest
from support.rows import make_rows

from airfoil_rl.bringup.health import frozen_finding, summarise_inputs
from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import FlowError
from airfoil_rl.rig.frozen_inputs import FrozenInputs
from airfoil_rl.task.signal_check import signal_problem

NOISE = np.random.default_rng(0).standard_normal(200)
DEVICE = {"driver": "modbus", "link": {"host": "127.0.0.1"}, "encoding": "float32"}
FLAP = {"name": "flap", "unit": "deg", "min": -20, "max": 20, "counts_per_unit": 1, "address": 0}


def rewarding(unit, names=("meter",)):
    signals = [{"name": name, "unit": unit, "address": 2 * at} for at, name in enumerate(names)]
    rig = {
        "kind": "hardware",
        "calibration": "none",
        "sensors": DEVICE | {"signals": signals},
        "actuators": [DEVICE | FLAP],
    }
    reward = {"kind": "weighted", "terms": [{"signal": name, "goal": "minimise"} for name in names]}
    observation = {"taps": [], "signals": ["meter"]}
    return load_config("aoa16.yaml", {"rig": rig, "reward": reward, "observation": observation})


def problem(unit, readings):
    rows = make_rows(readings, np.zeros(len(readings)))
    rows["reading"], rows["pitot_pa"] = rows["signal"], np.nan
    return signal_problem(rows, rewarding(unit).setup)


def record(readings):
    frozen = FrozenInputs(rewarding("kg/s"), "the meter")
    for tick, reading in enumerate(readings.tolist()):
        frozen.record(tick, [reading], None, acting=tick >= 100)


def test_a_flow_meter_at_zero_or_an_angle_at_its_stop_is_not_clipped():
    assert not problem("kg/s", (1e-3 * NOISE).clip(0))
    assert not problem("deg", (18 + 9 * NOISE).clip(None, 19.9))
    assert "clipped at 15.0 deg" in problem("deg", (18 + 9 * NOISE).clip(None, 15))
    assert "clipped at 0.0005 kg/s" in problem("kg/s", (1e-3 * NOISE).clip(None, 5e-4))


def test_a_flow_meter_may_return_to_where_it_stood_in_the_first_rest():
    record(np.r_[np.zeros(100), 2e-3 + 1e-4 * NOISE, np.zeros(1500)])
    with pytest.raises(FlowError, match="frozen"):
        record(np.r_[np.zeros(100), 2e-3 + 1e-4 * NOISE, np.full(50, 1e-3)])


def test_only_a_further_term_may_read_zero_until_an_actuator_moves():
    config = rewarding("kg/s", ("drag", "meter"))

    def run(frozen, acting, dead):
        for tick, noise in enumerate(np.tile(NOISE, 6).tolist()):
            frozen.record(tick, [0.0 if at == dead else noise for at in range(2)], None, acting)

    run(FrozenInputs(config, ""), acting=False, dead=1)
    for acting, dead, name in ((True, 1, "meter"), (False, 0, "drag")):
        with pytest.raises(FlowError, match=f"{name} is frozen"):
            run(FrozenInputs(config, ""), acting, dead)
    rows = make_rows(np.zeros((9, 2)), np.zeros(9))
    findings = [frozen_finding(each, config) for each in summarise_inputs(rows, config, {})]
    assert [each.severity for each in findings] == ["error", "warning"]


@pytest.mark.parametrize(("level", "noise"), [(1e-3, 1e-6), (5, 0.03), (1e5, 2)])
def test_a_signal_of_any_size_that_stops_dead_is_frozen(level, noise):
    with pytest.raises(FlowError, match="frozen"):
        record(np.pad(level + noise * NOISE, (0, 50), mode="edge"))
