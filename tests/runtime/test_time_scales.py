"""Models whose flow is much slower or faster than a wind tunnel's."""

import pytest

import airfoil_rl
from airfoil_rl.rig.sim.rig import SimRig
from airfoil_rl.storage.episode_file import read_episode


def test_the_settling_time_is_left_out_of_metrics_and_stored(tmp_path):
    airfoil_rl.baseline("aoa16.yaml", "steady", out=tmp_path, overrides=["loop.settling_s=0.03"])
    episode = read_episode(next(tmp_path.glob("episodes/*.h5")))
    assert episode.metadata.setup.settling_s == 0.03
    cp = episode.active["signal"][3:, episode.metadata.setup.scored_column]
    assert episode.metrics.mean_cp == pytest.approx(cp.mean(dtype=float))


def test_only_exploring_episodes_go_on_from_the_last_flow(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(SimRig, "begin_episode", lambda _, fresh: asked.append(fresh))
    short = ["training.episodes=3", "training.test_every=2", "loop.episode_s=0.8"]
    result = airfoil_rl.train("aoa16.yaml", out=tmp_path, overrides=short)
    assert [each.kind for each in result.episodes] == ["train", "train", "test", "train", "test"]
    assert asked == [True, False, True, False, True]
