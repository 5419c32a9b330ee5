"""Files written in format version 1, which every later release must open. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.command import airfoil_rl as command

import airfoil_rl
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
    observations = Observer(policy.task, test.metadata.taps)(test.rows, at)
    np.testing.assert_allclose(policy.volts(observations), test.active["volts"], atol=1e-4)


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
