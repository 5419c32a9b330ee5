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
OUTPUTS = """
import threading
from airfoil_rl.rig.hardware.devices import Output, Valve

class Stuck(Valve):
    def write(self, volts):
        pass

    def reads_back_open(self):
        return True

class Hanging(Output):
    released = threading.Event()

    def write(self, command):
        self.released.wait()

    def close(self):
        self.released.wait()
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
    (tmp_path / "lab_outputs.py").write_text(OUTPUTS)
    groups["airfoil_rl.valves"] |= {"stuck": "lab_outputs:Stuck", "hanging": "lab_outputs:Hanging"}
    (package := tmp_path / "lab-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1\n")
    entry_points = configparser.ConfigParser()
    entry_points.read_dict(groups)
    with (package / "entry_points.txt").open("w") as file:
        entry_points.write(file)
    monkeypatch.syspath_prepend(tmp_path)

    valve = yaml.safe_load(example("yaml"))["rig"]["valve"]
    valve["name"] = valve.pop("plugin")  # The short form, in which the actuator has no name.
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


def test_drivers_give_signals_and_drive_any_actuator(rig, tmp_path):
    sensors = rig["sensors"] | {"taps": [], "signals": [{"name": n, "unit": "N"} for n in "ab"]}
    flap = {"name": "flap", "plugin": "iio", "unit": "deg", "min": -20, "max": 20, "safe": 5}
    settings = HardwareSettings(
        calibration="none", sensors=sensors, actuators=[rig["valve"] | flap]
    )
    with closing(HardwareRig(settings, 100)) as opened:
        assert opened.read().values.tolist() == [1, 2]
        opened.write([-1])
    assert (tmp_path / "raw").read_text() == "-819"
    assert shut_outputs(settings) == {"flap": "read back"}
    assert (tmp_path / "raw").read_text() == "4095"


def test_a_valve_that_only_tells_whether_it_is_open_is_believed(rig, impatient):
    settings = HardwareSettings(**rig | {"valve": {"driver": "plugin", "name": "stuck"}})
    with pytest.raises(ValveUnknownError, match="reads back another value"):
        shut_outputs(settings)


def test_a_driver_that_hangs_keeps_no_other_valve_open(rig, impatient, tmp_path):
    hanging = {"driver": "plugin", "name": "root", "plugin": "hanging"}
    actuators = [hanging, rig["valve"] | {"name": "tip", "plugin": "iio"}]
    with pytest.raises(ValveUnknownError, match="hangs\nThe state of root is unknown"):
        shut_outputs(HardwareSettings(**rig | {"valve": None, "actuators": actuators}))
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
        ({"options": {"path": ".", "counts_per_unit": 1}}, "Is a directory"),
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
