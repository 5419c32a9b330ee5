import csv
from pathlib import Path

import numpy as np
import pytest
from support.bringup import UNHURRIED, unhurried
from support.command import airfoil_rl, sets
from support.emulation import emulated_rig

from airfoil_rl.bringup.sensor_fit import SensorPoint, fit_sensor
from airfoil_rl.bringup.sensors import calibrate_sensors
from airfoil_rl.errors import ConfigError
from airfoil_rl.settings import Config


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_gain_and_offset_are_found_from_what_was_really_applied(tmp_path, miswire):
    applied = [0.0]
    miswire(lambda pa, _: pa + applied[0] * np.array([1, 0.9, -1, 0, 1, 1]) + 7)

    def apply(nominal_pa):
        applied[0] = nominal_pa + 3
        return applied[0]

    with emulated_rig(tmp_path, "tcp") as rig:
        rig.command("wind off")
        config = unhurried(rig, {"rig.emulated": False})
        result = calibrate_sensors(config, [-100, 100], repeats=1, duration_s=0.6, apply=apply)
    assert [fit.gain for fit in result.fits] == pytest.approx([1, 0.9, -1, 0, 1, 1], abs=0.002)
    assert [fit.offset_pa for fit in result.fits] == pytest.approx([7] * 6, abs=0.5)
    assert [bool(fit.problem) for fit in result.fits] == [False, True, True, True, False, False]
    assert result.figure.read_bytes().startswith(b"\x89PNG")


def test_repeatability_is_told_from_a_bent_line():
    readings = [
        SensorPoint("a", repeat, pa, pa, pa + bend + 0.2 * scatter, 0)
        for repeat, scatter in enumerate((-1, 1))
        for pa, bend in ((-50, 0), (0, 3), (50, 0))
    ]
    fit = fit_sensor(readings, "a", Config())
    assert (fit.repeatability_pa, fit.worst_residual_pa) == pytest.approx((0.2, 2.2))


def test_a_slip_is_asked_again_and_stopping_keeps_the_readings(tmp_path):
    with emulated_rig(tmp_path, "tcp") as rig:
        rig.command("wind off")
        words = ("calibrate", "sensors", "-c", rig.config_path, "--channel", "0.9", "--log", "log")
        done = airfoil_rl(
            *words, "--duration", 0.6, *sets(UNHURRIED), typed="1995\n-199,5 Pa\nq\n", ok=False
        )
    assert "That should be a number from -250 to -150 Pa" in done.stdout
    (row,) = rows_of("log/sensors.csv")
    assert (row["channel"], row["reference_pa"], row["simulated"]) == ("x/c 0.9", "-199.5", "True")


@pytest.mark.parametrize(
    "options", [{"references_pa": [5, 5]}, {"repeats": 0}, {"channels": [0.7]}, {"duration_s": 0}]
)
def test_a_plan_that_cannot_work_is_refused_before_anything_opens(options):
    with pytest.raises(ConfigError):
        calibrate_sensors("aoa16", **options)
    assert not Path("runs").exists()
