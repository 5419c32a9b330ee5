"""Every ending shuts all three valves, and a dead output keeps no other open."""

import signal

import pytest
from support.command import wait_until
from support.emulation import emulated_rig
from support.live_run import ENDINGS, blowing_policy, live_run

PATIENT = {"loop.episode_s": 120, "loop.rest_s": 0.1, "limits.fault_s": 1, "limits.stall_s": 1}


@pytest.fixture
def rig(tmp_path):
    with emulated_rig(tmp_path, "tcp", PATIENT, source="three-valves") as rig:
        yield rig


@pytest.fixture
def run(rig, tmp_path, out):
    policy = blowing_policy(tmp_path / "blowing.h5", rig.config)
    with live_run(rig, "evaluate", policy, "--out", out, "--episodes", 1) as run:
        wait_until(lambda: min(rig.tunnel.outputs.values()) > 4, "all three valves to open")
        yield run


# One for each way to the safe values: the last tick, an orphaned loop, and the watchdog.
@pytest.mark.parametrize(
    "ending", ["Ctrl-C", "SIGKILL of its group", "freeze of the control process"]
)
def test_an_ending_shuts_them_all(rig, run, ending):
    target, number, words = ENDINGS[ending]
    run.send(target, number)
    assert words in run.end()[1]
    assert rig.tunnel.outputs == {"root": 0, "middle": 0, "tip": 0}


@pytest.mark.parametrize("control_dies", [False, True])
def test_one_dead_output_is_named_and_the_others_are_shut(rig, run, control_dies):
    rig.command("silence root")
    if control_dies:
        run.send("control", signal.SIGKILL)
    status, message = run.end()
    assert status == 1 and message.endswith("The state of root is unknown. CLOSE THE AIR SUPPLY.\n")
    assert [volts > 0 for volts in rig.tunnel.outputs.values()] == [True, False, False]
