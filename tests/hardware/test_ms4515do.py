import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airfoil_rl.rig.hardware.drivers.ms4515do import Frame, problem_in
from airfoil_rl.rig.hardware.drivers.part_numbers import parse_part

A2, B4, B20 = "MS4515DO-DS3AI002DP", "4515DO-DS3BK004DP", "ms4515do ds5bj020dpf"
A_GAUGE, B_GAUGE = "MS4515DO-SS3AI010GP", "MS4515DO-SS3BI010GP"


def frames(*texts):
    return [Frame.parse(bytes.fromhex(text)) for text in texts]


@pytest.mark.parametrize(
    ("data", "part", "status", "pa", "celsius"),
    [
        ("20 00 5F E0", A2, 0, 0.038, 24.939),
        ("20 00 5F FF", A2, 0, 0.038, 24.939),
        ("39 9A 7F E0", A2, 0, 498.277, 49.951),
        ("06 66 3F E0", A2, 0, -498.201, -0.073),
        ("9A BC 60 00", B4, 2, -182.111, 25.037),
        ("20 00 5F", A_GAUGE, 0, 1245.540, 24.255),
        ("03 33", B_GAUGE, 0, -0.025, math.nan),
        ("3F FF 00 00", B20, 0, 5535.311, -50),
        ("FF FF FF FF", A2, 3, 622.722, 150),
        ("39 9A 5F E0", "MS4525DO-DS5AI001DP", 0, 6896.125, 24.939),
    ],
)
def test_frames_follow_the_data_sheet(data, part, status, pa, celsius):
    (frame,) = frames(data)
    assert frame.status == status
    assert frame.pressure_pa(parse_part(part)) == pytest.approx(pa, abs=1e-3)
    assert frame.temperature_c == pytest.approx(celsius, abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("reads", "problem"),
    [
        (["20 00 5F E0"], ""),
        (["20 00 5F E0", "A0 00 5F E0"], ""),
        (["20 00 5F E0", "20 40 5F E0"], ""),
        (["20 00 5F E0", "21 00 5F E0"], "disagree"),
        (["39 9A 5F E0"], ""),
        (["3C 00 5F E0"], "beyond its range"),
        (["00 00 5F E0"], "beyond its range"),
        (["A0 00 5F E0", "20 00 5F E0"], "stale"),
        (["20 00 5F E0", "E0 00 5F E0"], "power is cycled"),
        (["60 00 5F E0"], "command mode"),
        (["3F FF 5F E0"], "beyond its range"),
        (["3F FE FF E0"], "railed"),  # PX4: huge pressure, top temperature, good status
        (["3F FF 00 00"], "railed"),  # a stuck low-power part
        (["00 00 00 00"], "railed"),  # what a register read gives
    ],
)
def test_bad_frames_are_named(reads, problem):
    found = problem_in(frames(*reads), parse_part(A2))
    assert problem in found
    assert bool(found) == bool(problem)


@given(st.binary(min_size=4, max_size=4), st.sampled_from([A2, B4, A_GAUGE]))
def test_any_accepted_frame_is_fresh_and_plausible(data, number):
    frame, part = Frame.parse(data), parse_part(number)
    assert frame == Frame.parse(data[:3] + bytes([data[3] ^ 0x1F]))
    if not problem_in([frame], part):
        slack_pa = (part.high_pa - part.low_pa) / 24
        assert data[0] < 0x40
        assert part.low_pa - slack_pa < frame.pressure_pa(part) < part.high_pa + slack_pa
        assert -50 < frame.temperature_c < 150


def test_the_part_number_gives_the_address():
    addresses = [parse_part(f"MS4515DO-DS3A{letter}002DP").address for letter in "IJK09"]
    assert addresses == [0x28, 0x36, 0x46, 0x48, 0x51]
