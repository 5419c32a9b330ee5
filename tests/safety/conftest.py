import pytest
from support.emulation import emulated_rig
from support.live_run import blowing_policy

# Long episodes to interrupt, and enough patience that a busy machine is not taken for a fault.
PATIENT = {"loop.episode_s": 120, "loop.rest_s": 0.1, "limits.fault_s": 1, "limits.stall_s": 1}


@pytest.fixture
def rig(tmp_path):
    with emulated_rig(tmp_path, "tcp", PATIENT) as rig:
        yield rig


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def blowing(tmp_path, out):
    """The words of a command that holds the valve open."""
    return ["evaluate", blowing_policy(tmp_path / "blowing.h5"), "--out", out, "--episodes", 1]
