"""`run` without the page: its files, and how it ends."""

import os
import re
import signal
import termios

import numpy as np
import pytest
from support.command import airfoil_rl, wait_until
from support.live_run import blowing_policy, live_run
from support.service import logged

from airfoil_rl.errors import ConfigError
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.runtime.status import Watcher
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.reward import rewards
from airfoil_rl.workflows import hold as workflow


class Memory(Watcher):
    def closed(self, status):
        self.episodes = len(status.episodes)


def test_files_join_into_one_unbroken_episode(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "REMEMBERED_FILES", 1)
    memory = Memory()
    result = workflow.hold(
        "pulsed:frequency_hz=7",
        "aoa16.yaml",
        duration_s=2.3,
        file_s=1,
        out=tmp_path / "run",
        overrides={"limits.stall_s": 5},
        operator=Operator([memory]),
    )
    episodes, rows = logged(result.run)
    assert (result.files, result.stop_reason, memory.episodes) == (len(episodes), "", 1)
    assert len(episodes[0].active) == 100 and len(rows) == 230
    assert (np.diff(rows["tick"]) == 1).all()
    assert {(each.metadata.kind, each.complete) for each in episodes} == {("run", True)}

    first, second = episodes[:2]
    task, channels = first.metadata.setup.task, first.metadata.setup.channels
    assert (first.lead_in_ticks, second.lead_in_ticks) == (100, task.history_ticks), "one rest"
    assert second.metrics.unblown_attached_fraction == 0, "which stands for every file"
    across_files = np.concatenate([each.reward for each in episodes])[:-1]
    np.testing.assert_array_equal(across_files, rewards(rows, channels, task.reward))
    observe = Observer(task, channels)
    np.testing.assert_array_equal(observe(second.rows, second.lead_in_ticks), observe(rows, 100))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_on_request_is_a_success(rig, holding, tmp_path, number):
    with live_run(rig, *holding) as run:
        run.send("group", number)
        assert run.end()[0] == 0
    assert rig.tunnel.volts == 0
    assert f"Stopped by {number.name}" in run.stdout and "Next: airfoil-rl report" in run.stdout
    assert logged(tmp_path / "run")[0][-1].complete


def test_a_terminal_held_by_ctrl_s_holds_up_neither_the_log_nor_the_stop(rig, holding, tmp_path):
    screen, terminal = os.openpty()
    options = {"stdout": terminal, "env": os.environ | {"TERM": "xterm"}}
    with os.fdopen(screen, "rb", 0) as shown, live_run(rig, *holding, **options) as run:
        termios.tcflow(terminal, termios.TCOOFF)
        files = len(list(tmp_path.glob("run/episodes/*.h5"))) + 3
        wait_until(lambda: len(list(tmp_path.glob("run/episodes/*.h5"))) >= files, "more files")
        run.send("group", signal.SIGINT)
        wait_until(lambda: rig.tunnel.volts == 0, "the valve to shut")
        termios.tcflow(terminal, termios.TCOON)
        os.close(terminal)
        text = b""
        while b"Next: " not in text:
            text += shown.read(4096)
        assert run.end()[0] == 0
    numbers = [int(number) for number in re.findall(rb"(\d) run ", text)]
    assert numbers[:files] == list(range(1, files + 1))


def test_a_killed_run_keeps_its_rows_without_a_gap(rig, holding, tmp_path):
    with live_run(rig, *holding) as run:
        wait_until(lambda: list(tmp_path.glob("run/episodes/000002*")))
        seen = len(rig.tunnel.events)
        wait_until(lambda: len(rig.tunnel.events) > seen + 60)
        run.send("command", signal.SIGKILL)
        run.end()
    episodes, rows = logged(tmp_path / "run")
    assert episodes[0].complete and len(rows) >= 100 and (np.diff(rows["tick"]) == 1).all()
    assert rig.tunnel.volts == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"duration_s": 0}, "duration should be"),
        ({"duration_s": float("nan")}, "duration should be"),
        ({"file_s": 1e6}, "length should be from 1 to 10000 s"),
        ({"overrides": ["loop.rate_hz=50"]}, "does not fit"),
    ],
)
def test_bad_requests_are_refused_before_a_folder_is_made(tmp_path, options, words):
    with pytest.raises(ConfigError, match=words):
        workflow.hold(blowing_policy(tmp_path / "policy.h5"), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_baseline_needs_a_config(tmp_path):
    assert "--config" in airfoil_rl("run", "steady", ok=False, cwd=tmp_path).stderr
