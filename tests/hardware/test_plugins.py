"""A lab's own drivers, starting with the one in the manual."""

import configparser
import math
import re
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from support.live_run import blowing_policy

import airfoil_rl
from airfoil_rl.errors import ConfigError, DeviceError, RigError, ValveUnknownError
from airfoil_rl.rig.hardware.rig import HardwareRig, shut_outputs
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.settings import Config
from airfoil_rl.storage.policies import load_policy, save_policy
from airfoil_rl.storage.run_folder import RunFolder

MANUAL = Path(__file__).parents[2] / "docs/hardware.md"
SENSORS = """
from airfoil_rl.rig.hardware.devices import Sample, Sensors

class Fixed(Sensors):
    values = [1.0, 2.0, 60.0]

    def read(self):
        return Sample(self.values)
"""


def example(language):
    section = MANUAL.read_text().partition("## Adding a device")[2]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """The settings of a rig whose drivers are installed as a package would install them."""
    (tmp_path / "lab_dac.py").write_text(example("python"))
    (tmp_path / "lab_sensors.py").write_text(SENSORS)
    groups = tomllib.loads(example("toml"))["project"]["entry-points"]
    groups["airfoil_rl.sensors"] = {"fixed": "lab_sensors:Fixed"}
    (package := tmp_path / "lab-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1\n")
    entry_points = configparser.ConfigParser()
    entry_points.read_dict(groups)
    with (package / "entry_points.txt").open("w") as file:
        entry_points.write(file)
    monkeypatch.syspath_prepend(tmp_path)

    valve = yaml.safe_load(example("yaml"))["rig"]["valve"]
    valve["options"]["path"] = str(tmp_path / "raw")
    taps = [{"x_over_c": 0.4, "sign": -1}, {"x_over_c": 0.9}]
    sensors = {"driver": "plugin", "name": "fixed", "taps": taps, "pitot": {}}
    return {"calibration": "none", "sensors": sensors, "valve": valve}


def test_the_manual_s_driver_works(rig, tmp_path):
    settings = HardwareSettings(**rig)
    with closing(HardwareRig(settings, 100)) as opened:
        reading = opened.read()
        assert (reading.values.tolist(), reading.pitot_pa) == ([-1, 2], 60)
        opened.write([2.5])
    assert (tmp_path / "raw").read_text() == "2048"
    shut_outputs(settings)
    assert (tmp_path / "raw").read_text() == "0"


def test_bad_readings_are_caught_for_it(rig, monkeypatch):
    with closing(HardwareRig(HardwareSettings(**rig), 100)) as opened:
        monkeypatch.setattr("lab_sensors.Fixed.values", [math.inf, 2.0, 60.0])
        reading = opened.read()
        assert math.isnan(reading.values[0])
        assert reading.problem.startswith("the fixed device")
        monkeypatch.setattr("lab_sensors.Fixed.values", [1.0])
        with pytest.raises(DeviceError, match="1 values for 3 channels"):
            opened.read()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "ioo"}, "nearest valid name is 'iio'"),
        ({"options": {"pth": 1}}, "failed to open.*pth"),
        ({"options": {"path": ".", "counts_per_volt": 1}}, "Is a directory"),
    ],
)
def test_a_driver_that_cannot_open_is_explained(rig, impatient, change, message):
    settings = HardwareSettings(**rig | {"valve": rig["valve"] | change})
    with pytest.raises(RigError, match=message):
        HardwareRig(settings, 100)
    with pytest.raises(ValveUnknownError, match=message):
        shut_outputs(settings)


def test_a_run_or_policy_alone_cannot_make_a_driver_run(rig, tmp_path):
    config = Config.model_validate({"rig": {"kind": "hardware", **rig}})
    policy = load_policy(blowing_policy(tmp_path / "blowing.h5")).policy
    with RunFolder.create(tmp_path / "run", config, "train") as run:
        save_policy(run.best_policy_path, policy, config)
    for command in (airfoil_rl.evaluate, airfoil_rl.hold, airfoil_rl.resume):
        with pytest.raises(ConfigError, match="plug-in 'iio'"):
            command(run.path)
    assert not (tmp_path / "raw").exists()
