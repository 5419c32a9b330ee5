"""Wherever a run is cut off among its file operations, it keeps its episodes and can go on."""

import itertools
import os
import shutil
from contextlib import suppress

import numpy as np

import airfoil_rl
from airfoil_rl.errors import ConfigError
from airfoil_rl.storage import journal
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder

BRIEF = {"training.episodes": 1, "loop.episode_s": 0.6, "loop.rest_s": 0.1}


def test_a_run_killed_at_any_write_resumes_to_a_whole_one(tmp_path, monkeypatch):
    """A file is synced just before it takes its name, and its folder just after."""
    live, numbers = tmp_path / "live", itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "SYNC_EVERY_S", np.inf)
        patch.setattr(os, "fsync", lambda _: shutil.copytree(live, tmp_path / f"{next(numbers)}"))
        airfoil_rl.train("aoa16.yaml", live, overrides=BRIEF)
    remains = [run for run in map(RunFolder, tmp_path.glob("[0-9]*")) if run.is_run]
    assert len(remains) >= 12

    for run in remains:
        before = {path: path.read_bytes() for path in run.episodes_path.glob("*.h5")}
        with suppress(ConfigError):  # It had finished.
            airfoil_rl.resume(run.path)
        assert all(path.read_bytes() == content for path, content in before.items())
        exploring, test = (each for each in run.episodes(weights=True) if each.complete)
        assert (exploring.label.kind, test.label.kind) == ("train", "test")
        for path in (run.last_policy_path, run.best_policy_path):
            assert load_policy(path).policy.version == test.policy.version
        assert not [*run.path.rglob("*.partial"), *run.path.rglob("*.journal")]
