"""Choosing, re-scoring, comparing and verifying logged episodes."""

import csv
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command import airfoil_rl as command
from support.command import as_json

import airfoil_rl
from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.errors import ConfigError, DeviceError
from airfoil_rl.logs.recompute import verify_episode
from airfoil_rl.logs.replay import review
from airfoil_rl.rig.sim.rig import SimRig
from airfoil_rl.runtime.episode_request import EpisodeRequest
from airfoil_rl.runtime.episode_runner import open_runner
from airfoil_rl.runtime.ticker import Ticker
from airfoil_rl.storage.episode import Episode, EpisodeMetadata
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.rows import Stage

LIMITED = {
    "observation.step_s": 0.03,
    "limits.slew_volts_per_s": 200,
    "limits.full_command_s": 0.05,
}


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained.run, tmp_path / "run")


def first_test(run):
    return min(run.glob("episodes/*test.h5"))


@pytest.mark.parametrize(
    ("episodes", "numbers"), [("3, 1", [1, 3]), ("2–3,3", [2, 3]), ([2, 1], [1, 2])]
)
def test_only_the_chosen_episodes_are_read(run, episodes, numbers):
    for path in sorted(run.glob("episodes/*"))[3:]:
        path.write_text("unread")
    chosen = airfoil_rl.replay(run, episodes=episodes, on_damage=pytest.fail)
    assert [each.number for each in chosen] == numbers


def test_kinds_and_open_ranges_combine(trained):
    due = [each for each in trained.episodes if each.kind == "test" and each.number >= 3]
    assert airfoil_rl.replay(trained.run, episodes="3-", kinds=["test"]) == due != []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"episodes": "1,99"}, "no episode 99"),
        ({"episodes": "3-1"}, "no episode 3-1"),
        ({"episodes": "1;2"}, "write them as"),
        ({"kinds": ["tests"]}, "only .*'train'"),
        ({"overrides": ["flow.aoa_deg=3"]}, "only the reward"),
        ({"config": "aoa16.yaml", "overrides": ["reward.tap=0.7"]}, "x/c 0.7"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(trained, options, cause):
    with pytest.raises(ConfigError, match=cause):
        airfoil_rl.replay(trained.run, **options)


def test_rescoring_gives_what_that_reward_would_have_logged(run, tmp_path):
    def scored(name, config, **options):
        airfoil_rl.evaluate(run, config, episodes=1, out=tmp_path / name, **options)
        return airfoil_rl.replay(tmp_path / name)

    discrete, tracking = scored("discrete", "aoa16.yaml"), scored("track", "aoa16-track.yaml")
    dear = scored("dear", "aoa16.yaml", overrides=["reward.air_penalty=0.02"])
    assert airfoil_rl.replay(tmp_path / "discrete", "aoa16-track.yaml") == tracking != discrete
    assert airfoil_rl.replay(tmp_path / "discrete", overrides={"reward.air_penalty": 0.02}) == dear
    assert as_json("replay", tmp_path / "track", "--paper") == [discrete[0].as_dict()]


def test_tables_and_plots_hold_a_policys_commands_and_overwrite_nothing(run, tmp_path):
    airfoil_rl.evaluate(run, episodes=1)
    last = airfoil_rl.replay(run)[-1].number
    words = ["replay", run, "--policy", run, "--episodes", "1", "--episodes", last]

    files = ["--csv", "all.csv", "--ticks", "out", "--plots", "out"]
    exploring, own = as_json(*words, *files, cwd=tmp_path)
    assert own["policy_rms_gap_volts"] == 0 < exploring["policy_rms_gap_volts"]

    def table(path):
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))

    assert float(table(tmp_path / "all.csv")[1]["mean_reward"]) == own["mean_reward"]
    ticks = table(max(tmp_path.glob("out/*.csv")))
    assert len(ticks) == own["ticks"] and all(t["volts"] == t["policy_volts"] for t in ticks)
    assert len(list(tmp_path.glob("out/*.png"))) == 2
    assert "overwritten" in command(*words, *files[-2:], ok=False, cwd=tmp_path).stderr


def test_a_policy_is_refused_on_logs_of_another_rate(trained, tmp_path):
    config = airfoil_rl.load_config("aoa16.yaml", {"loop.rate_hz": 50})
    with open_runner(config, RunFolder.create(tmp_path, config, "")) as runner:
        runner.run_episode(PolicyController(lively(config), config.channels), "test")
    with pytest.raises(ConfigError, match="logged at 50 Hz"):
        next(review(tmp_path, policy=trained.run))


@pytest.mark.parametrize(
    "dataset", ["pressure_pa", "cp", "q_pa", "requested_volts", "volts", "reward", "policy/bias_1"]
)
def test_a_tampered_file_does_not_verify(run, dataset):
    assert next(review(first_test(run), verify=True)).verdict.verified
    with h5py.File(first_test(run), "r+") as file:
        file[dataset][slice(None) if "bias" in dataset else 300] -= 0.01
    assert next(review(first_test(run), verify=True)).verdict.verified is False


def test_verify_exits_with_an_error_unless_something_is_proved(run):
    records = as_json("replay", run, "--verify")
    assert all(each["verified"] == (each["kind"] == "test" or None) for each in records)
    assert "Nothing to" in command("replay", run, "--verify", "--kind", "train", ok=False).stderr
    with h5py.File(first_test(run), "r+") as file:
        del file["policy"]
    min(run.glob("episodes/*")).write_text("damaged")
    complaint = command("replay", run, "--verify", ok=False).stderr
    assert "weights that acted are missing" in complaint and "could not be read" in complaint


def lively(config):
    """A policy that answers to the pressures, and often asks for the full command."""
    weight = np.zeros((config.task.observation_size, 1), np.float32)
    weight[9], weight[-1] = -20, 0.1
    return Policy(config.task, ((weight, np.float32([-5])),), version=7)


class Unreliable(SimRig):
    event = ""

    def read(self):
        if self.event == "read":
            raise DeviceError("no reading")
        return super().read()

    def write(self, volts):
        if self.event == "write":
            raise DeviceError("no answer")
        super().write(volts)


@given(st.lists(st.sampled_from(["", "", "", "skip", "pause", "read", "write"]), max_size=24))
def test_skipped_paused_and_invalid_ticks_verify_under_limits_and_held_steps(events):
    config = airfoil_rl.load_config("aoa16.yaml", LIMITED)
    rig, policy = Unreliable(config.rig, config.wing, config.flow, 100, 0), lively(config)
    ticker = Ticker(config, rig, Calibration(), lambda: ticker.deadline_s)
    ticker.begin(EpisodeRequest(PolicyController(policy, config.channels), config.flow, 15, 40))
    rows, script = [], iter([""] * 13 + events)
    while ticker.request:
        rig.event = next(script, "")
        ticker.paused = rig.event == "pause"
        rows.append((ticker.skip if rig.event == "skip" else ticker.tick)().copy())
    rows = np.concatenate(rows, dtype=rows[0].dtype)
    metadata = EpisodeMetadata(1, "test", config.setup, "", config.flow, Calibration(), {}, "", "")
    episode = Episode(
        metadata, rows, int((rows["stage"] == Stage.LEAD_IN).sum()), True, policy=policy
    )
    assert verify_episode(episode).mismatches == ()

    unlimited = airfoil_rl.load_config(config, {"limits.slew_volts_per_s": None})
    assert not verify_episode(
        replace(episode, metadata=replace(metadata, setup=unlimited.setup))
    ).verified


def test_the_files_of_a_hold_verify_wherever_it_was_cut(tmp_path):
    config = airfoil_rl.load_config("aoa16.yaml", LIMITED | {"limits.full_command_s": 0.2})
    controller = PolicyController(lively(config), config.channels)
    with open_runner(config, RunFolder.create(tmp_path, config, "")) as runner:
        runner.hold(controller, "run", file_s=0.31, duration_s=6)
    verdicts = [each.verdict for each in review(tmp_path, verify=True)]
    assert len(verdicts) > 15 and all(each.verified for each in verdicts), verdicts
