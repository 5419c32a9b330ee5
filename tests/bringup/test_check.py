import numpy as np
import pytest
from support.bringup import UNHURRIED, most_volts, said, tap_summary, unhurried
from support.command import airfoil_rl, sets
from support.emulation import emulated_rig

from airfoil_rl.bringup.check import check
from airfoil_rl.bringup.health import sensor_findings
from airfoil_rl.bringup.timing import LinkTiming, timing_findings
from airfoil_rl.config.loading import BUNDLED, load_config
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.runtime.status import Watcher
from airfoil_rl.settings import Config


def suspects(checkup):
    return {name for name in checkup.suspects if name}


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("rig-*.yaml")), ids=lambda path: path.stem)
def test_no_sound_rig_is_accused(path):
    checkup = check(path, soak_s=2, pulse=True)
    assert checkup.fit, said(checkup)
    assert not suspects(checkup), said(checkup, "warning")


def test_the_command_gives_every_signal_and_the_delay():
    printed = airfoil_rl("check", "-c", "aoa16", "--pulse").stdout
    assert printed.count("  ok  ") == 7
    assert "with a delay of" in printed
    assert "fit to train" in printed


def test_a_longer_tube_adds_its_delay():
    short, long = (
        check(load_config("aoa16", {"rig.sensors.delay_s": delay_s}), soak_s=1, pulse=True)
        for delay_s in (0, 0.08)
    )
    assert long.pulse.delay_s - short.pulse.delay_s == pytest.approx(0.08, abs=0.011)
    assert "history_steps" in said(long, "warning")


def still_air(pa, tunnel):
    pa[2] = np.random.default_rng(int(abs(pa[2]) * 1000)).normal(0, 0.1)
    return pa


@pytest.mark.parametrize(
    ("change", "severity", "words", "blamed"),
    [
        (lambda pa, _: pa * [1, 1, 1, 1, 1, -1], "error", "sign is wrong", {0.9}),
        (lambda pa, _: pa[[0, 1, 5, 3, 4, 2]], "error", "less suction than", {0.4, 0.5, 0.8, 0.9}),
        (lambda pa, _: pa[[1, 0, 2, 3, 4, 5]], "error", "less suction than", {0.2, 0.3}),
        (lambda pa, _: pa * [1, 1, 1, 1, 1, 0.5], "warning", "much less suction", {0.9}),
        (still_air, "error", "feels no wind", {0.4}),
        (lambda pa, _: pa * [27, 1, 1, 1, 1, 1], "error", "not credible", {0.2}),
    ],
)
def test_a_miswired_tap_is_named(miswire, change, severity, words, blamed):
    miswire(change)
    checkup = check("aoa16", soak_s=2, pulse=True)
    assert words in said(checkup, severity)
    assert suspects(checkup) == {f"x/c {tap}" for tap in blamed}
    assert "rig.surface" in said(checkup, severity) and "tube" not in said(checkup, severity)


def test_no_air_supply_is_a_problem():
    checkup = check(load_config("aoa16", {"rig.valve.full_jet_mps": 0.01}), soak_s=1, pulse=True)
    assert "No tap felt the valve. Check rig.valve (full_jet_mps" in said(checkup)
    assert "supply" not in said(checkup)


def test_a_wing_that_has_not_stalled_is_remarked_on():
    checkup = check(load_config("aoa16", {"flow.aoa_deg": 8}), soak_s=1, pulse=True)
    assert checkup.fit
    assert "Raise flow.aoa_deg" in said(checkup, "warning")


@pytest.mark.parametrize(
    ("range_pa", "words"),
    [((0, 2490), "gauge"), ((-100, 100), "range ends"), ((-6895, 6895), "times q")],
)
def test_the_wrong_sensor_variant(range_pa, words):
    (finding,) = sensor_findings(tap_summary(0.9, -0.5, readable=range_pa), Config())
    assert words in finding.text


@pytest.mark.parametrize(
    ("read_s", "missed", "severities"),
    [(0.002, 0, []), (0.002, 2, ["warning"]), (0.002, 50, ["error"]), (0.016, 250, ["error"])],
)
def test_timing_is_judged_against_the_tick(read_s, missed, severities):
    found = list(timing_findings(LinkTiming(read_s, 0.001, 0.02, 500, missed, 0), 100, ["a fix"]))
    assert [each.severity for each in found] == severities
    assert any("a fix; or lower loop.rate_hz to 41" in each.text for each in found) == (
        read_s > 0.01
    )


def test_all_problems_come_together_and_the_valve_stays_shut(tmp_path, miswire):
    slow_link = {"rig.valve.link.baud": 9600}
    with emulated_rig(tmp_path, None, slow_link, source="waveshare-rtu") as rig:
        miswire(lambda pa, _: pa * [1, 1, 1, 1, 1, -1])
        config = unhurried(rig, {"rig.calibration": "zero.yaml", "loop.rate_hz": 100})
        checkup = check(config, soak_s=1)
        assert most_volts(rig) == 0
    for words in ("there is no zero", "baud", "x/c 0.9: Cp is +0."):
        assert words in said(checkup)
    assert checkup.timing.write_s > 0.015
    assert checkup.channels[0].readable == pytest.approx((-498, 498), abs=1)


def test_the_command_fails_for_a_frozen_tap_and_the_wrong_speed(tmp_path):
    with emulated_rig(tmp_path, "tcp", pitot=True) as rig:
        rig.command("speed 14")
        words = ("check", "-c", rig.config_path, "--soak", 0.6, *sets(UNHURRIED))
        assert "m/s, but flow.speed_mps is 10" in airfoil_rl(*words, ok=False).stdout
        rig.command("frozen")
        assert "x/c 0.2: it is frozen" in said(check(unhurried(rig), soak_s=0.6))


def test_wind_off_is_a_problem_only_if_wind_was_expected(miswire):
    assert check("aoa16", soak_s=1, wind_on=False).fit
    miswire(lambda pa, _: pa * 0 + [0, 0, 0, 0, 0, 5])
    assert "x/c 0.9: it reads +0.08 in Cp" in said(check("aoa16", wind_on=False), "warning")
    assert "No tap feels wind" in said(check("aoa16", soak_s=1))


def test_a_fault_in_the_soak_still_leaves_the_table(tmp_path):
    with emulated_rig(tmp_path, "tcp") as rig:

        class Saboteur(Watcher):
            def updated(self, status):
                if len(status.recent) > 10:
                    rig.command("nan")

        config = unhurried(rig, {"limits.fault_s": 0.3})
        checkup = check(config, soak_s=60, operator=Operator([Saboteur()]))
    assert "The loop stopped" in said(checkup)
    assert checkup.channels[5].cp == pytest.approx(-0.5, abs=0.1)


def test_an_unsafe_power_on_value_is_reported_and_can_be_mended(tmp_path):
    with emulated_rig(tmp_path, "bridge") as rig:
        assert "powers up at 2.50 V" in said(check(unhurried(rig), soak_s=0.4), "warning")
        mended = check(unhurried(rig), soak_s=0.4, store_safe_power_on=True)
        assert "powers up at" not in said(mended, "warning")
        assert rig.buses[0].chips[0x60, None].stored_code == 0


def test_an_unreachable_valve_has_the_last_word(tmp_path):
    with emulated_rig(tmp_path, "tcp") as rig:
        rig.command("error")
        done = airfoil_rl("check", "-c", rig.config_path, ok=False)
    assert "Modbus sensors" in done.stdout
    assert done.stderr.endswith("CLOSE THE AIR SUPPLY.\n")
