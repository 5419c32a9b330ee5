"""`check` and `calibrate` name the setting that is wrong, before any wire or tube."""

import random
import re

import numpy as np
import pytest
from support.bringup import UNHURRIED, said, tap_summary, unhurried
from support.devices import modbus_rig, packed, scripted_registers
from support.emulation import emulated_rig

from airfoil_rl.bringup.check import check
from airfoil_rl.bringup.health import InputSummary
from airfoil_rl.bringup.inputs import InputChannel, rig_inputs
from airfoil_rl.bringup.pulse import PulseResponse, pulse_findings
from airfoil_rl.bringup.sensor_fit import SensorPoint, fit_sensor
from airfoil_rl.bringup.taps import pressure_findings
from airfoil_rl.bringup.valve import calibrate_valve
from airfoil_rl.bringup.zero import calibrate_zero
from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import AirfoilError


def config_for(link, sensors):
    return load_config("aoa16", UNHURRIED | {"rig": modbus_rig(link, sensors)})


@pytest.mark.parametrize(
    ("counts_per_pa", "layout", "advice"),
    [
        (1, {"word_order": "low_first"}, "`word_order: low_first`"),
        (0.001, {}, "`pa_per_count: 1000` (for kPa)"),
        (10, {}, "`pa_per_count: 0.1`"),
    ],
)
def test_check_names_the_setting_and_blames_no_tube(counts_per_pa, layout, advice):
    noise = random.Random(0)

    def registers():
        values = [counts_per_pa * noise.gauss(pa, 1) for pa in (-37, -31)]
        return packed(values, encoding="float32", **layout)

    with scripted_registers(registers) as link:
        text = said(check(config_for(link, {}), soak_s=0.5))
    assert advice in text and not re.search("wiring|tube", text)


@pytest.mark.parametrize(
    ("sensors", "read_pa", "advice"),
    [
        ({"encoding": "uint16", "pa_per_count": 0.01}, 655.36 - 31, "`encoding: int16`"),
        ({"encoding": "uint16", "pa_per_count": 0.1}, 3276.8 - 31, "with `zero_counts: 32768`"),
        ({"encoding": "int16", "pa_per_count": 0.1}, 3276.8 - 31, "uint16` and `zero_counts"),
        ({"encoding": "int32", "pa_per_count": 0.1}, -31 * 65536, "`word_order: low_first`"),
        ({}, -0.31, "100` (for mbar)"),
        ({}, -31 / 249.1, "(for inH2O)"),
        ({}, -31 / 6895, "(for psi)"),
        ({"encoding": "int16"}, -3100, "`pa_per_count: 0.01`"),
        ({}, -31, ""),
    ],
)
def test_the_change_that_would_make_a_pressure_usual(sensors, read_pa, advice):
    config = config_for({"host": "127.0.0.1"}, sensors)
    text = config.rig.misreading(0.9, read_pa / config.flow.q_pa, config.flow)
    assert advice in text and bool(text) == bool(advice)


def test_a_weak_pitot_beside_sound_taps_is_not_blamed_on_their_shared_scale():
    config = config_for({"host": "127.0.0.1"}, {"pitot": {"address": 4}})
    pitot = InputSummary(InputChannel(2, None), 0.6, 0.1, 0.3, 0.9, 0.01)
    (finding,) = pressure_findings(pitot, [tap_summary(0.9, -0.5), pitot], config)
    assert "m/s" in finding.text and "pa_per_count" not in finding.text


def test_a_sensor_in_another_unit_has_followed_the_reference():
    readings = [SensorPoint("x/c 0.9", 1, pa, pa, pa / 1000, 0) for pa in (-100, 0, 100)]
    fit = fit_sensor(readings, "x/c 0.9", load_config("labjack"))
    assert "0.001 times the reference: the wrong `pa_per_count`" in fit.problem


def test_a_valve_that_no_tap_feels_has_its_format_doubted_first():
    rig = modbus_rig({"host": "127.0.0.1"}, valve={"encoding": "float32", "counts_per_volt": 1})
    config = load_config("aoa16", {"rig": rig})
    valve, tap = config.channels.actuators[0], rig_inputs(config)[1]
    no_response = PulseResponse(valve, tap, 0, None, None, np.array([-0.6, -0.5]))
    (finding,) = pulse_findings([no_response], config, wind_on=True)
    assert re.search("word_order.*counts_per_volt.*air supply", finding.text)


def test_a_zero_from_another_temperature_fails_the_check(tmp_path):
    with emulated_rig(tmp_path, "bridge") as rig:
        rig.command("wind off")
        config = unhurried(rig, {"rig.calibration": "zero.yaml"})
        zero = calibrate_zero(config, duration_s=0.4, wind_is_off=True)
        then_c = zero.zero.temperature_c
        zero.path.write_text(zero.path.read_text().replace(f"_c: {then_c}", f"_c: {then_c - 20}"))
        assert "The zero is stale" in said(check(config, soak_s=0.4, wind_on=False))


@pytest.mark.parametrize(
    ("calibrate", "overrides", "setting"),
    [
        (calibrate_valve, {"rig.valve.full_jet_mps": 0.01}, "full_jet_mps"),
        (calibrate_zero, {"rig.sensors.drift_pa": 500}, "drift_pa"),
    ],
)
def test_on_the_simulator_calibrating_names_the_setting(calibrate, overrides, setting):
    with pytest.raises(AirfoilError, match=setting) as raised:
        calibrate(load_config("aoa16", overrides))
    assert not re.search("fan|supply|tube|probe", str(raised.value))


@pytest.mark.parametrize("offset_pa", [100, 1000])
def test_pressures_that_stop_the_simulator_s_loop_still_leave_the_table(offset_pa):
    overrides = {"rig.sensors.offset_pa": offset_pa, "flow.speed_mps": 5}
    checkup = check(load_config("aoa16", overrides), pulse=True)
    assert len(checkup.channels) == 7 and "x/c" in said(checkup)
    assert "offset_pa" in said(checkup) and not re.search("tube|wiring", said(checkup))
