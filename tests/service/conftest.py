import pytest
from support.emulation import emulated_rig
from support.live_run import blowing_policy

# A busy machine must not end these runs; only the tests may.
PATIENT = {"limits.stall_s": 5, "limits.fault_s": 3}


@pytest.fixture
def rig(tmp_path):
    with emulated_rig(tmp_path, "tcp", PATIENT) as emulator:
        yield emulator


@pytest.fixture
def holding(tmp_path):
    """The words of a command that blows until it is stopped, and logs to tmp_path/run."""
    policy = blowing_policy(tmp_path / "policy.h5")
    return "run", policy, "--out", tmp_path / "run", "--file-length", 1
