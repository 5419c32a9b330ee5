"""Files written in format version 1, which every later release must open. Never regenerate them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.command import airfoil_rl as command

import airfoil_rl
from airfoil_rl.logs.recompute import verify_episode
from airfoil_rl.rig.calibration import read_calibration
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.observation import Observer

STORED = Path(__file__).with_name("version-1")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "run", tmp_path / "run")


def test_its_episodes_give_the_metrics_and_notes_that_they_had(run):
    before = json.loads((STORED / "metrics.json").read_text())
    for summary, stored in zip(airfoil_rl.replay(run), before, strict=True):
        assert {key: summary.as_dict()[key] for key in stored} == pytest.approx(stored)
    assert next(RunFolder(run).episodes()).notes[0].text == "风洞 <b>1</b>"
    command("replay", run, "--verify")


@pytest.mark.parametrize("name", ["best.h5", "last.h5"])
def test_its_policies_give_the_commands_that_they_gave(run, name):
    policy = load_policy(run / "policies" / name).policy
    _, test = RunFolder(run).episodes()
    at = test.lead_in_ticks + np.arange(len(test.active))
    observations = Observer(policy.task, test.metadata.setup.channels)(test.rows, at)
    np.testing.assert_allclose(policy.commands(observations), test.active["command"], atol=1e-4)


def test_it_can_be_evaluated_and_resumed(run):
    saved = load_policy(run / "policies/last.h5").policy
    assert airfoil_rl.evaluate(run, episodes=1)[0].metrics.ticks == 100
    airfoil_rl.resume(run, overrides={"training.episodes": 2})
    *_, exploring, _ = RunFolder(run).episodes()
    assert exploring.active["policy_version"][0] == saved.version > 0


def test_its_calibration_opens():
    calibration = read_calibration(STORED / "calibration.yaml")
    assert (calibration.zero.taps, len(calibration.zero.offsets_pa)) == ((0.4, 0.9), 2)
    assert calibration.valve.rising_mps[-1] == pytest.approx(22, abs=0.1)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_as_before(name, result):
    before = json.loads((STORED / "more-metrics.json").read_text())[name]
    for key, value in before.items():
        expected = pytest.approx(value, rel=1e-5) if isinstance(value, float) else value
        assert result.as_dict()[key] == expected, key


def test_its_journal_is_recovered(stored):
    (recovered,) = airfoil_rl.replay(stored / "crashed")
    assert_as_before("crashed", recovered)
    (episode,) = RunFolder(stored / "crashed").episodes()
    assert episode.notes[0].text == "before the crash"
    assert verify_episode(episode).mismatches == ()


def test_its_episode_from_devices_with_a_pitot_opens():
    (summary,) = airfoil_rl.replay(STORED / "emulated-episode.h5")
    assert_as_before("emulated-episode.h5", summary)


def test_its_dqn_policy_and_its_neural_twin_run_as_they_did(stored, tmp_path):
    options = {"episodes": 1, "overrides": {"loop.rest_s": 1}}
    (result,) = airfoil_rl.evaluate(stored / "on-off-policy.h5", out=tmp_path / "a", **options)
    assert_as_before("on-off-policy.h5", result)
    pulses = "pulsed:frequency_hz=20,duty=0.2"
    (result,) = airfoil_rl.baseline(stored / "twin.yaml", pulses, out=tmp_path / "b", **options)
    assert_as_before("twin.yaml", result)


@pytest.mark.parametrize("version", [1, 2])
def test_files_open_even_if_their_config_is_no_longer_accepted(run, trained, tmp_path, version):
    """As after a setting has been renamed."""
    run = run if version == 1 else shutil.copytree(trained.run, tmp_path / "newer")
    before = [summary.as_dict() for summary in airfoil_rl.replay(run)]
    for path in [*run.glob("episodes/*.h5"), *run.glob("policies/*.h5")]:
        with h5py.File(path, "r+") as file:
            file.attrs["config"] = file.attrs["config"].replace("horizon_s", "an_older_name")
    assert [summary.as_dict() for summary in airfoil_rl.replay(run)] == before
    command("replay", run, "--verify", "--set", "reward.air_penalty=0")
    assert airfoil_rl.report(run).left_out == []
    policy = shutil.copy(run / "policies/best.h5", tmp_path)
    with pytest.raises(airfoil_rl.AirfoilError, match="--config"):
        airfoil_rl.evaluate(policy)
    assert airfoil_rl.evaluate(policy, run / "config.yaml", episodes=1, out=tmp_path / "out")
