"""Bring-up of a Modbus rig with a flap, a plasma actuator, a balance and a lower tap."""

import random
import struct
from contextlib import contextmanager

import pytest
from support.bringup import UNHURRIED, said
from support.devices import PATIENT_S, mbap, packed, scripted_tcp

from airfoil_rl.bringup.check import check
from airfoil_rl.bringup.valve import calibrate_valve
from airfoil_rl.bringup.zero import calibrate_zero
from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import ConfigError

SIGNALS = [
    {"name": "升力", "unit": "N", "address": 2, "zero": True, "range": [-50, 50]},
    {"name": "angle", "unit": "deg", "address": 4},
]
ACTUATORS = [
    {"name": "襟翼", "unit": "deg", "min": -20, "max": 20, "safe": 5, "address": 0},
    {"name": "plasma", "unit": 1, "max": 1, "address": 1},
]


@contextmanager
def flap_rig(measure):
    """The config, and every (flap, duty) held. `measure(flap)` gives the tap, lift and angle."""
    held = [[500, 0]]

    def answer(request):
        function, address, value = struct.unpack(">BHh", request[7:12])
        if function == 6:
            held.append([*held[-1][:address], value, *held[-1][address + 1 :]])
            return request
        if function == 4:
            data = packed(measure(held[-1][0] / 100), encoding="float32")
        else:
            data = struct.pack(">h", held[-1][address])
        return mbap(request, bytes([function, len(data)]) + data)

    with scripted_tcp(answer) as link:
        modbus = {"driver": "modbus", "link": {**link, "timeout_s": PATIENT_S}}
        taps = [{"x_over_c": 0.4, "surface": "lower", "address": 0}]
        output = {**modbus, "encoding": "int16", "counts_per_unit": 100}
        settings = {
            "observation": {"taps": [], "signals": ["升力"]},
            "reward": {"kind": "weighted", "terms": [{"signal": "升力", "goal": "maximise"}]},
            "rig": {
                "kind": "hardware",
                "calibration": "rig.yaml",
                "sensors": {**modbus, "encoding": "float32", "taps": taps, "signals": SIGNALS},
                "actuators": [output | each for each in ACTUATORS],
            },
        }
        yield load_config("aoa16", UNHURRIED | settings), held


def test_a_flap_is_zeroed_then_pulsed_away_from_its_safe_value(monkeypatch):
    monkeypatch.setattr("airfoil_rl.bringup.check.PULSE_REST_S", 0.3)
    noise, wind = random.Random(0), [0]

    def measure(flap_deg):
        lift_n = wind[0] * (4 + 0.1 * flap_deg)
        return [noise.gauss(7 + 30 * wind[0], 0.1), noise.gauss(1.5 + lift_n, 0.02), 16]

    with flap_rig(measure) as (config, held):
        offsets = calibrate_zero(config, duration_s=0.6).zero.offsets
        assert offsets == pytest.approx({"cp_0.4_lower": 7, "升力": 1.5}, abs=0.1)
        wind[0] = 1
        checkup = check(load_config(config, {"loop.rest_s": 0}), soak_s=0.6, pulse=True)
        with pytest.raises(ConfigError, match="not a valve"):
            calibrate_valve(config, actuator="襟翼", channel=0.4)
    assert checkup.fit, said(checkup)
    assert [each.mean for each in checkup.channels] == pytest.approx([30, 4.5, 16], abs=0.2)
    flap, plasma = checkup.pulses
    assert (flap.channel.name, flap.change) == ("升力", pytest.approx(-2.5, abs=0.1))
    assert not plasma.is_felt
    assert {tuple(each) for each in held} == {(500, 0), (-2000, 0), (500, 100)}
    assert held[-1] == [500, 0]
    assert "angle: it never changed" in said(checkup, "warning")


@pytest.mark.parametrize(
    ("lift_n", "severity", "words"),
    [
        (lambda noise: 4, "error", "升力: it is frozen"),
        (lambda noise: min(noise.gauss(4, 1), 4), "error", "升力 is clipped at 4.0 N"),
        (lambda noise: noise.uniform(48, 49.9), "warning", "close to the end of its range, 50 N"),
    ],
)
def test_a_faulty_balance_is_named_in_its_own_unit(lift_n, severity, words):
    noise = random.Random(0)
    with flap_rig(lambda _: [noise.gauss(30, 1), lift_n(noise), 16]) as (config, _):
        checkup = check(load_config(config, {"rig.calibration": "none"}), soak_s=1.6)
    assert words in said(checkup, severity)
    assert severity in checkup.suspects["升力"]
