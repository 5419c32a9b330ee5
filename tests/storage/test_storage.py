import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airfoil_rl.errors import StorageError
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Note
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.storage.journal import Journal, read_journal
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.storage.stored_rows import stored_rows


@pytest.fixture(scope="module")
def test_file(trained):
    return sorted(trained.run.glob("episodes/*-test.h5"))[-1]


def test_an_episode_explains_itself_to_plain_h5py(test_file):
    with h5py.File(test_file) as file:
        assert (file.attrs["format_version"], file.attrs["kind"]) == (2, "test")
        assert file.attrs["simulated"] and file.attrs["complete"]
        assert (file.attrs["aoa_deg"], file.attrs["speed_mps"], file.attrs["seed"]) == (16, 10, 0)
        assert json.loads(file.attrs["config"])["loop"]["rate_hz"] == 100
        assert json.loads(file.attrs["calibration"])["valve"]
        assert file["tap_x_over_c"][:].tolist() == [0.2, 0.3, 0.4, 0.5, 0.8, 0.9]
        assert file["cp"].shape == file["pressure_pa"].shape == (500, 6)
        assert file["time_s"].shape == file["volts"].shape == file["reward"].shape == (500,)
        assert (file["volts"].attrs["units"], file["pressure_pa"].attrs["units"]) == ("V", "Pa")
        np.testing.assert_allclose(file["cp"], file["pressure_pa"][:] / 61.25, rtol=1e-5)
        np.testing.assert_allclose(np.diff(file["time_s"]), 0.01)


def test_rewards_and_observations_follow_from_the_file_alone(test_file):
    with h5py.File(test_file) as file:
        cp, volts = (
            np.concatenate((file["lead_in"][name][-5:], file[name], file["closing"][name]))
            for name in ("cp", "volts")
        )
        expected = (cp[6:, 5] > -0.3) - 0.01 * volts[5:-1]
        np.testing.assert_allclose(file["reward"], expected, atol=1e-6)
        for t in (0, 3, 499):
            expected = [*cp[t + 1 : t + 6, [2, 5]].flat, *volts[t : t + 5]]
            np.testing.assert_array_equal(file["observation"][t], expected)


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs h5dump")
def test_an_episode_opens_in_h5dump(test_file):
    dump = subprocess.run(["h5dump", test_file], capture_output=True, text=True, check=True)
    assert 'DATASET "cp"' in dump.stdout and not dump.stderr


def test_the_last_policy_is_the_one_that_acted_in_the_last_test(trained, test_file):
    policy = load_policy(trained.run / "policies/last.h5").policy
    with h5py.File(test_file) as file:
        np.testing.assert_allclose(
            policy.commands(file["observation"][:])[:, 0], file["volts"], atol=1e-4
        )
        assert set(file["policy_version"]) == {policy.version}


def test_evaluating_needs_no_torch(trained, tmp_path):
    script = (
        "import sys, airfoil_rl; airfoil_rl.evaluate(sys.argv[1], episodes=1, out=sys.argv[2]);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, trained.run, tmp_path], check=True)


def test_a_policy_with_nan_weights_is_refused(trained, tmp_path):
    path = shutil.copy(trained.run / "policies/best.h5", tmp_path / "nan.h5")
    with h5py.File(path, "r+") as file:
        file["bias_0"][0] = np.nan
    with pytest.raises(StorageError, match="not finite"):
        load_policy(path)


def test_a_file_from_a_later_release_is_refused(test_file, tmp_path):
    path = shutil.copy(test_file, tmp_path / "later.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(StorageError, match="newer airfoil-rl"):
        read_episode(path)


@pytest.fixture(scope="module")
def journalled(test_file, tmp_path_factory):
    """An episode, and the journal that a run would have left had it died at the end."""
    episode, path = read_episode(test_file), tmp_path_factory.mktemp("journal") / "000001-test.h5"
    journal = Journal(path, episode.metadata, episode.policy)
    journal.add_note(Note(1.0, "风 <b>"))
    for start in range(0, len(episode.rows), 25):
        journal.add_rows(episode.rows[start : start + 25])
    content = path.with_suffix(".journal").read_bytes()
    journal.finish(journal.episode())
    return episode, content, path.parent


def test_a_torn_journal_gives_every_whole_block(journalled):
    episode, content, folder = journalled
    row_bytes = stored_rows(episode.metadata.setup.channels, 2).dtype.itemsize

    @given(lost_bytes=st.integers(0, len(episode.rows) * row_bytes), junk=st.binary(max_size=20))
    def tear(lost_bytes, junk):
        (folder / "torn").write_bytes(content[: len(content) - lost_bytes] + junk)
        rows = read_journal(folder / "torn").rows
        assert rows.tobytes() == episode.rows[: len(rows)].tobytes()
        assert len(episode.rows) - len(rows) <= lost_bytes / row_bytes + 25

    tear()


def test_a_dead_run_is_recovered_but_a_live_one_is_left_alone(journalled, tmp_path):
    episode, content, _ = journalled
    with RunFolder.create(tmp_path / "run", Config(), "test") as run:
        (run.episodes_path / "000001-test.journal").write_bytes(content[:-3])
        (run.episodes_path / "000001-test.h5.partial").write_bytes(b"half")
        assert RunFolder(run.path).episode_paths() == []
    (recovered,) = map(read_episode, run.episode_paths())
    assert (recovered.complete, recovered.notes) == (False, (Note(1.0, "风 <b>"),))
    assert recovered.policy.version == episode.policy.version
    np.testing.assert_array_equal(recovered.reward, episode.reward[:499])
    assert [path.name for path in run.episodes_path.iterdir()] == ["000001-test.h5"]


def test_runs_begun_in_the_same_second_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(3):
        with RunFolder.create(None, Config(), "train"):
            pass
    assert len(list(tmp_path.glob("runs/*/config.yaml"))) == 3


@pytest.mark.parametrize("name", ["~draft/run", "x" * 300])
def test_a_path_that_cannot_be_looked_up_is_a_clear_error(name):
    with pytest.raises(StorageError):
        RunFolder.existing(name)
    with pytest.raises(StorageError):
        read_episode(RunFolder(name).path)
