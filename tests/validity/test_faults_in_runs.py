"""Whole runs on a rig that is not, or is no longer, what its config says."""

import threading

import h5py
import numpy as np
import pytest
from support.command import wait_until
from support.wing import STALLED, served_wing

import airfoil_rl
from airfoil_rl import Operator
from airfoil_rl.errors import FlowError, RigError, ValveUnknownError
from airfoil_rl.runtime.status import Watcher
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.web.messages import Snapshot
from airfoil_rl.web.reports import RunStatus


class Hooks(Watcher):
    def __init__(self, updated=None, saved=None):
        self._updated, self._saved = updated, saved

    def opened(self, status, controls):
        self.status, self.controls = status, controls

    def updated(self, status):
        if self._updated:
            self._updated(status)

    def episode_saved(self, status, summary):
        if self._saved:
            self._saved(summary)


def test_in_still_air_the_page_never_shows_attached_flow(tmp_path):
    shown = []
    page = Hooks(
        lambda status: shown.append(RunStatus.of(Snapshot(status, "running", "", 0, (), 0)))
    )
    with served_wing() as wing, pytest.raises(FlowError, match="wind is probably off"):
        wing.spoil = np.zeros_like
        airfoil_rl.hold("steady", wing.config, out=tmp_path / "run", operator=Operator([page]))
    assert {each.attached_fraction for each in shown} == {None}
    assert wing.volts == 0


def test_a_fan_that_trips_in_a_test_leaves_the_best_policy_alone(tmp_path):
    def trip_in_the_second_test(status):
        if len(status.episodes) == 3 and status.activity == "test":
            wing.spoil = np.zeros_like

    operator = Operator([Hooks(trip_in_the_second_test)])
    with served_wing({"training.episodes": 2}) as wing, pytest.raises(FlowError, match="wind"):
        airfoil_rl.train(wing.config, tmp_path, operator=operator)
    _, first_test, _, second_test = RunFolder(tmp_path).episodes()
    assert second_test.rejection and second_test.metrics.attached_fraction is None
    best = load_policy(tmp_path / "policies" / "best.h5").policy
    assert best.version == first_test.metadata.controller["version"]


def test_a_tube_that_falls_off_in_the_last_episode_is_found_before_it_is_scored(tmp_path):
    with served_wing() as wing, pytest.raises(FlowError, match=r"x/c 0\.9.*tube"):
        wing.spoil = lambda cp: cp * [1, wing.blown_reads < 20]
        airfoil_rl.baseline(wing.config, "steady:volts=2", episodes=1, out=tmp_path)
    (episode,) = airfoil_rl.replay(tmp_path)
    assert "tube" in episode.metrics.problem and not episode.metrics.good


def test_a_frozen_taps_readings_become_invalid_in_files_that_were_already_saved(tmp_path):
    with served_wing({"limits.frozen_s": 2}) as wing, pytest.raises(FlowError, match="frozen"):
        read = wing._pressures_pa
        wing._pressures_pa = lambda: (read()[0], -3) if wing.blown_reads > 30 else read()
        airfoil_rl.hold("steady:volts=2", wing.config, file_s=1, out=tmp_path)
    paths = RunFolder(tmp_path).episode_paths()
    assert len(paths) > 1
    valid_pa = []
    for path in paths:
        with h5py.File(path) as file:
            valid_pa += file["pressure_pa"][:, 1][file["valid"][:] == 1].tolist()
    assert valid_pa.count(-3) <= 1 < len(valid_pa)


def test_bad_samples_that_leave_nothing_to_score_stop_the_run_and_name_the_tap(tmp_path):
    words = r"too few valid ticks.*bad sample, most often of the tap at x/c 0\.9"
    with served_wing(range_pa=100) as wing, pytest.raises(RigError, match=words):
        wing.spoil = lambda cp: cp * [1, 1] if wing.reads % 3 else STALLED * [1, 4]
        airfoil_rl.baseline(wing.config, "steady", episodes=9, out=tmp_path)


def test_a_pause_is_neither_exploring_nor_shown_before_the_output_reads_0_volts(tmp_path):
    def pause_for_a_while():
        wait_until(lambda: wing.blown_reads > 10)
        hooks.controls.pause(True)
        wait_until(lambda: hooks.status.paused)
        volts_when_paused.append(wing.volts)
        reads = wing.reads
        wait_until(lambda: wing.reads > reads + 50)
        hooks.controls.pause(False)

    hooks, volts_when_paused = Hooks(), []
    with served_wing({"training.episodes": 1}) as wing:
        threading.Thread(target=pause_for_a_while, daemon=True).start()
        result = airfoil_rl.train(wing.config, tmp_path, operator=Operator([hooks]))
    assert volts_when_paused == [0]
    assert result.episodes[-1].explored_s == 1


def test_a_pause_with_a_stuck_output_never_claims_a_shut_valve(tmp_path):
    def pause_once_blowing(status):
        claims.append(status.paused)
        if wing.volts and not wing.is_stuck:
            wing.is_stuck = True
            hooks.controls.pause(True)

    hooks, claims = Hooks(pause_once_blowing), []
    with served_wing() as wing, pytest.raises(ValveUnknownError, match="CLOSE THE AIR"):
        airfoil_rl.hold("steady", wing.config, out=tmp_path, operator=Operator([hooks]))
    assert not any(claims) and not hooks.status.paused
