"""A simulated rig with no taps, and with actuators that are not valves."""

import pytest

from airfoil_rl import load_config
from airfoil_rl.rig.sim.settings import LIFT, SimSettings
from airfoil_rl.task.channels import Actuator, Channels

FLAP = Actuator(name="襟翼", unit="deg", min=-20, max=20, safe=-5)
PLASMA = Actuator(name="plasma", unit="1", max=1)


@pytest.fixture
def flap_rig(monkeypatch):
    """Its config. The model takes each command for volts, so a flap at 5° attaches the flow."""
    channels = Channels(signals=[LIFT], actuators=[FLAP, PLASMA])
    monkeypatch.setattr(SimSettings, "channels", lambda *_: channels)
    sections = [{"name": each.name} for each in channels.actuators]
    overrides = {"rig.taps": [], "rig.sections": sections, "observation.taps": []}
    return load_config("three-valves.yaml", overrides | {"loop.episode_s": 0.6})
