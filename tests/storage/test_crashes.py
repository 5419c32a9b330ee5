"""Wherever a command is killed among its file operations, the next one finishes the job."""

import shutil
from contextlib import suppress

import pytest
from support.kills import contents, remains_of
from typer.testing import CliRunner

import airfoil_rl
from airfoil_rl.cli.app import app
from airfoil_rl.errors import ConfigError, StorageError
from airfoil_rl.reports.folder import report_folder
from airfoil_rl.storage.new_files import check_new, new_files, write_new
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder

BRIEF = {
    "training.episodes": 1,
    "loop.episode_s": 0.6,
    "loop.rest_s": 0.1,
    "offline.updates": 2,
    "agent.updates_per_s": 40,
}


def litter(folder):
    return [*folder.rglob("*.partial"), *folder.rglob("*.journal"), *folder.rglob(".*unfinished")]


def test_a_run_with_a_head_start_resumes_to_a_whole_one(trained, tmp_path):
    first = load_policy(trained.run / "policies/best.h5").policy.version

    def train(lab):
        airfoil_rl.train("aoa16.yaml", lab / "run", overrides=BRIEF, init=trained.run)

    labs = list(remains_of(train, tmp_path))
    assert len(labs) > 15
    for lab in labs:
        run = RunFolder(lab / "run")
        before = {path: path.read_bytes() for path in run.episodes_path.glob("*.h5")}
        with suppress(ConfigError):  # It had finished.
            airfoil_rl.resume(run.path) if run.is_run else train(lab)
        assert all(path.read_bytes() == content for path, content in before.items())
        episodes = RunFolder(run.path).episodes(weights=True)
        exploring, test = (each for each in episodes if each.complete)
        assert (exploring.metadata.kind, test.metadata.kind) == ("train", "test")
        for path in (run.last_policy_path, run.best_policy_path):
            assert load_policy(path).policy.version == test.policy.version >= first
        assert not litter(lab)


def test_offline_learning_can_be_repeated(trained, tmp_path):
    logs = min(trained.run.glob("episodes/*"))

    def train(lab):
        airfoil_rl.train("aoa16.yaml", lab / "run", overrides=BRIEF, from_runs=logs, offline=True)

    for lab in list(remains_of(train, tmp_path))[:-1]:
        train(lab)
        assert contents(lab).keys() == contents(tmp_path / "live").keys()
    with pytest.raises(StorageError, match="not empty"):
        train(tmp_path / "live")


def test_an_evaluation_can_be_repeated(trained, tmp_path):
    def evaluate(lab):
        return airfoil_rl.evaluate(lab / "run", episodes=1, overrides=BRIEF)

    def copy(lab):
        shutil.copytree(trained.run, lab / "run", ignore=shutil.ignore_patterns("0*.h5"))

    for lab in remains_of(evaluate, tmp_path, copy):
        assert evaluate(lab)[0].metrics.ticks == 60
        assert not litter(lab)


def test_new_files_can_be_written_again_until_all_are_there(tmp_path):
    def write(lab):
        check_new(paths := [lab / "out/weights.h5", lab / "out/twin.yaml"])
        with new_files() as write_one:
            for path in paths:
                write_one({path: path.name.encode()})

    for lab in remains_of(write, tmp_path):
        last = lab / "out/twin.yaml"
        if not (last.exists() and last.read_bytes()):
            write(lab)
            assert contents(lab) == contents(tmp_path / "live")


def test_a_replay_can_be_repeated_until_its_last_file_is_there(trained, tmp_path):
    def replay(lab):
        words = ["replay", trained.run, "--episodes", "1,2", "--ticks", lab, "--csv", lab / "a.csv"]
        assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0

    for lab in remains_of(replay, tmp_path):
        if not ((lab / "a.csv").exists() and (lab / "a.csv").read_bytes()):
            replay(lab)
            assert contents(lab) == contents(tmp_path / "live")


def test_a_file_put_in_place_of_a_leftover_is_not_overwritten(tmp_path):
    def write(lab):
        write_new({lab / "policy.onnx": b"ours"})

    for lab in remains_of(write, tmp_path):
        (lab / "policy.onnx").write_bytes(b"theirs")
        with pytest.raises(StorageError, match="already exists"):
            write(lab)


def test_a_report_can_be_written_again(tmp_path):
    def write(lab, names=("index.html", "new.pdf")):
        with report_folder(lab / "report") as draft:
            for name in names:
                (draft / name).write_text(f"{names}")

    for lab in remains_of(write, tmp_path, lambda lab: write(lab, ("index.html", "old.pdf"))):
        write(lab)
        assert contents(lab) == contents(tmp_path / "live")
