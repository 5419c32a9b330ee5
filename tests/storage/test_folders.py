"""What people and shared drives do to a run's folder."""

import errno
import fcntl
import os
import shutil
import stat
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from support.command import COMMAND, wait_until
from support.kills import contents
from support.rows import Scripted

import airfoil_rl
from airfoil_rl.errors import StorageError
from airfoil_rl.runtime.episode_runner import open_runner
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.training.warm_start import head_start

CONFIG = airfoil_rl.load_config("aoa16.yaml", {"loop.episode_s": 1})


def bench_in(path, config=CONFIG):
    return open_runner(config, RunFolder.create(path, config, "run"))


def record(path, config=CONFIG):
    with bench_in(path, config) as runner:
        return runner.run_episode(Scripted(2.0), "run")


def replace_by_another_run(path):
    path.rename(path.with_name("moved"))
    record(path)


@pytest.mark.parametrize(
    ("mishap", "rows_in"),
    [
        (lambda path: path.rename(path.with_name("moved")), "moved"),
        (replace_by_another_run, "moved"),
        (shutil.rmtree, None),
        (lambda path: shutil.rmtree(path / "episodes"), None),
        (lambda path: next(path.glob("episodes/*.journal")).unlink(), "run"),
    ],
)
@pytest.mark.usefixtures("exact_ticks")
def test_a_run_stops_at_once_when_its_files_go(tmp_path, mishap, rows_in):
    path, ticks = tmp_path / "run", 0
    with pytest.raises(StorageError, match="moved, deleted"), bench_in(path) as runner:
        runner.begin(Scripted(*[2.0] * 100), "run")
        ticks += len(runner.advance(120)[0])
        mishap(path)
        others = contents(path)
        runner.advance(10)
    if rows_in != "run":
        assert contents(path) == others
    if rows_in:
        (episode,) = RunFolder(tmp_path / rows_in).episodes()
        assert len(episode.rows) >= ticks + 10 and not episode.complete


def test_nothing_is_saved_into_a_new_folder_of_the_same_name(tmp_path):
    path = tmp_path / "run"
    with pytest.raises(StorageError, match="moved, deleted"), bench_in(path) as runner:
        learner, learner_path = head_start(runner.run, CONFIG)(), runner.run.learner_path
        replace_by_another_run(path)
        others = contents(path)
        for save in (
            lambda: learner.save(learner_path),
            lambda: runner.run.best_policy_path,
            lambda: runner.run.save_config(CONFIG),
            lambda: runner.run_episode(Scripted(), "run"),
        ):
            with pytest.raises(StorageError, match="moved, deleted"):
                save()
    assert contents(path) == others


@pytest.mark.usefixtures("exact_ticks")
def test_a_training_run_that_was_renamed_stops_and_resumes_under_its_new_name(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    words = [COMMAND, "train", "-c", "aoa16.yaml", "--out", old, "--set", "loop.episode_s=0.6"]
    words += ["--set", "training.episodes=1000", "--set", "agent.updates_per_s=40"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, **pipes) as process:
        wait_until((old / "policies/best.h5").exists)
        old.rename(new)
        said = process.communicate()[0]
    assert process.returncode == 1 and "moved, deleted" in said, said
    assert "To go on" not in said and not old.exists()
    done = len(list(new.glob("episodes/*train*")))
    assert airfoil_rl.resume(new, overrides={"training.episodes": done + 1}).best


@pytest.fixture
def journal(tmp_path):
    """That of a run which died in its episode."""
    with bench_in(tmp_path / "live") as runner:
        runner.begin(Scripted(*[2.0] * 100), "run")
        for _ in range(18):
            runner.advance(10)
        return next(shutil.copytree(tmp_path / "live", tmp_path / "run").glob("episodes/*"))


def read(run):
    said = []
    return list(RunFolder(run).episodes(said.append)), " ".join(map(str, said))


@pytest.mark.parametrize(
    ("at", "rows", "invalid"), [(0, 0, 0), (3, 0, 0), (200, 0, 0), (-5000, 180, 10), (-9, 170, 0)]
)
def test_a_damaged_journal_gives_what_it_can_and_is_kept_and_named(journal, at, rows, invalid):
    content = bytearray(journal.read_bytes())
    content[at] ^= 1
    journal.write_bytes(content)
    for _ in range(2):
        episodes, said = read(journal.parents[1])
        assert journal.name in said and journal.read_bytes() == content
        assert [each.rows["tick"].tolist() for each in episodes] == [[*range(rows)]] * bool(rows)
        assert sum((each.rows["valid"] == 0).sum() for each in episodes) == invalid
    with pytest.raises(StorageError, match="not empty"):
        record(journal.parents[1])


def test_a_journal_whose_name_is_taken_is_kept(journal, trained):
    shutil.copy(min(trained.run.glob("episodes/*")), journal.with_suffix(".h5"))
    assert "another episode" in read(journal.parents[1])[1] and journal.exists()


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_journal_on_a_read_only_drive_is_named(journal, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", failing(errno.EROFS))
        episodes, said = read(journal.parents[1])
    assert not episodes and journal.name in said and "Read-only" in said
    assert len(read(journal.parents[1])[0]) == 1


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP, errno.ENOLCK, errno.ENOSYS])
def test_a_drive_that_cannot_lock_sync_or_link_keeps_writers_apart(tmp_path, monkeypatch, number):
    for module, name in ((os, "fsync"), (os, "link"), (fcntl, "flock")):
        monkeypatch.setattr(module, name, failing(number))
    assert record(tmp_path).complete
    with (
        RunFolder(tmp_path).hold(),
        pytest.raises(StorageError, match="live run"),
        RunFolder(tmp_path).hold(),
    ):
        pass


def test_a_dead_writer_frees_a_drive_that_cannot_lock(tmp_path, monkeypatch):
    record(tmp_path)
    script = """
import errno, fcntl, os, pathlib, sys
def flock(*_): raise OSError(errno.ENOLCK, "No locks")
fcntl.flock = flock
from airfoil_rl.storage.locking import locked
with locked(pathlib.Path(sys.argv[1]), "run"): os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    monkeypatch.setattr(fcntl, "flock", failing(errno.ENOLCK))
    with RunFolder(tmp_path).hold():
        pass


def test_a_drive_that_fails_to_sync_a_file_is_an_error(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            failing(errno.EIO)()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StorageError, match="Input/output"):
        record(tmp_path)


@pytest.mark.usefixtures("exact_ticks")
def test_wide_observations_cost_little_beyond_the_rows(tmp_path):
    taps = [*np.linspace(0.1, 0.8, 29).round(3).tolist(), 0.9]
    wide = {"rig.taps": taps, "observation.taps": taps, "observation.history_steps": 50}
    config = airfoil_rl.load_config(CONFIG, wide | {"loop.episode_s": 20})
    with bench_in(tmp_path, config) as runner:
        runner.begin(Scripted(), "run")
        runner.advance(2050)
        tracemalloc.start()
        episode = runner.advance(100)[1]
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    (path,) = tmp_path.glob("episodes/*")
    assert max(peak_bytes / 3, path.stat().st_size) < 2 * episode.rows.nbytes
    with h5py.File(path) as file:
        assert "observation" not in file
