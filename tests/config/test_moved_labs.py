"""A run or a policy finds its lab's files after folders have been moved or copied."""

import shutil
from pathlib import Path

import pytest
from support.logs import MadeUpRun

from airfoil_rl.bringup.init import init
from airfoil_rl.config.loading import dump_config, load_config
from airfoil_rl.policies.finding import find_policy
from airfoil_rl.reports.settings import settings
from airfoil_rl.sweeps.settings import read_sweep

TWIN = (
    "kind: neural, taps: [0.4, 0.9], rate_hz: 100, max_volts: 5, conditions: [{}], "
    f"weights: w.h5, sha256: {'a' * 64}"
)


@pytest.fixture(params=["relative", "absolute"])
def make_lab(request, tmp_path, monkeypatch):
    """Makes lab/runs/r. Version 1 of the format kept every path absolute."""

    def make(calibration="lab/rig/cal.yaml"):
        file = tmp_path / calibration
        for folder in (file.parent, tmp_path / "lab"):
            folder.mkdir(parents=True, exist_ok=True)
        file.touch()
        monkeypatch.chdir(tmp_path / "lab")
        run = MadeUpRun(Path("runs/r"), {"rig.calibration": file}, "pi-i2c")
        folder = run.path if request.param == "relative" else None
        run.config_path.write_text(dump_config(run.settings, folder))
        shutil.copy(run.best_policy_path, "alone.h5")
        monkeypatch.chdir(tmp_path)

    return make


def calibration_of(run_or_policy):
    return find_policy(run_or_policy).config.rig.calibration.relative_to(Path.cwd()).as_posix()


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_lab_uses_its_own_file(make_lab, carry):
    make_lab()
    carry("lab", "2027/other")
    for name in ("runs/r", "runs/r/policies/best.h5", "alone.h5"):
        assert calibration_of(f"2027/other/{name}") == "2027/other/rig/cal.yaml"


def test_the_original_keeps_its_file(make_lab):
    make_lab()
    shutil.copytree("lab", "lab/backup")
    assert calibration_of("lab/runs/r") == calibration_of("lab/alone.h5") == "lab/rig/cal.yaml"
    assert calibration_of("lab/backup/runs/r") == "lab/backup/rig/cal.yaml"


def test_a_run_moved_within_its_lab_finds_the_file(make_lab):
    make_lab()
    shutil.move("lab/runs", "lab/old/march")
    assert calibration_of("lab/old/march/r") == "lab/rig/cal.yaml"


def test_a_file_outside_the_lab_stays_the_one(make_lab):
    make_lab("shared/cal.yaml")
    Path("lab/cal.yaml").touch()
    shutil.copytree("lab", "2027/other")
    assert calibration_of("lab/runs/r") == calibration_of("2027/other/runs/r") == "shared/cal.yaml"


def test_runs_on_a_linked_disk_belong_to_the_lab_that_links_them(make_lab, tmp_path):
    for name in ("disk", "lab"):
        (tmp_path / name).mkdir()
    (tmp_path / "lab/runs").symlink_to(tmp_path / "disk")
    make_lab()
    shutil.copytree("lab", "other", symlinks=True)
    for lab in ("lab", "other"):
        assert calibration_of(f"{lab}/runs/r") == f"{lab}/rig/cal.yaml"


def test_a_config_begun_from_a_twin_moves_with_its_weights(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/twin.yaml").write_text(f"rig: {{{TWIN}}}")
    init(tmp_path / "a/lab.yaml", tmp_path / "a/twin.yaml")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert load_config(moved / "lab.yaml").rig.weights == moved / "w.h5"


def test_a_move_makes_no_new_experiment(tmp_path):
    for rig in ("calibration: cal.yaml", TWIN):
        jobs = []
        for lab in (tmp_path / "a", tmp_path / "b"):
            lab.mkdir(exist_ok=True)
            (lab / "rig.yaml").write_text(f"extends: pi-i2c\nrig: {{{rig}}}")
            (lab / "sweep.yaml").write_text("config: rig.yaml\nseeds: [0]")
            jobs += read_sweep(lab / "sweep.yaml")
        here, there = jobs
        assert here.config != there.config
        assert here.folder_name == there.folder_name
        assert settings(here.config) == settings(there.config)


def test_going_without_a_zero_is_another_experiment():
    with_zero, without = (load_config("pi-i2c", {"rig.calibration": x}) for x in ("c.yaml", "none"))
    assert with_zero.identity != without.identity
