"""The paper's studies: their small version, and the rules that judge them."""

import math
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support.logs import MadeUpRun, read_csv

from airfoil_rl.errors import AirfoilError

ROOT = Path(__file__).parents[2]
EXPERIMENT = ROOT / "experiments" / "paper"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(EXPERIMENT)
    return import_module


def finding(load, claim):
    return next(each for each in load("findings").FINDINGS if each.claim == claim)


def test_the_small_version_runs_every_study_with_both_methods(load, tmp_path):
    command = [sys.executable, EXPERIMENT / "reproduce.py", "--small", "--out", tmp_path]
    done = subprocess.run([*command, "--workers", "2"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    text = (tmp_path / "findings.md").read_text("utf-8")
    assert text.startswith("Simulated, with seeds [0], on shortened schedules")
    rows = [line.split(" | ") for line in text.splitlines()[4:-1]]
    assert [row[2] for row in rows] == [each.claim for each in load("findings").FINDINGS]
    # The simulator meets Fig. 6, and one second of training holds no target.
    assert all(cell.startswith("**agrees** (1/1)") for cell in rows[0][4:])
    assert all(row[5].startswith("differs") for row in rows if row[2].startswith("stays within"))
    assert len({row["case"] for row in read_csv(tmp_path / "quantities.csv")}) == 20
    assert (tmp_path / "paper.png").read_bytes().startswith(b"\x89PNG")


def test_logs_like_the_papers_agree_and_others_differ(load, tmp_path):
    run = MadeUpRun(tmp_path)
    run.log("train", cp=-0.5, volts=0.1)
    run.log("test", logged_reward=np.full(500, 0.9))
    run.log("test", logged_reward=np.full(500, 0.5))
    run.log("evaluate", cp=[-0.06, -0.08], volts=[5, 5, 0, 0])
    values = load("quantities").run_values(tmp_path)["as trained"]
    for claim, holds in {
        "stuck near 0 V, until noise finds attachment": True,
        "then gets worse": True,
        "one peak, at F⁺ 0.50": True,
        "Cp above −0.10 on about half the air": True,
        "50% less blowing": True,
        "best after 300 s": False,
        "steady 5 V": False,
        "swings 0–5 V at F⁺ 0.13": False,
        "no main frequency": False,
    }.items():
        assert finding(load, claim).holds(values) == holds, claim


def test_a_policy_that_never_held_the_target_does_not_agree_by_failing(load):
    fails = finding(load, "fails at 17°")
    assert fails.holds({"error_p95": 0.3, "trained_error_p95": 0.04})
    assert not fails.holds({"error_p95": 0.3, "trained_error_p95": 0.3})


def test_most_seeds_must_meet_the_rule(load):
    peak = finding(load, "one peak, at F⁺ 0.50")
    at, off, steady = ({"f_plus": f_plus, "peak_share": 0.5} for f_plus in (0.5, 0.3, math.nan))
    assert peak.verdict([at, at, off]) == "**agrees** (2/3): F⁺ 0.50, peak's share 50%"
    assert peak.verdict([at, off, steady]).startswith("differs (1/3): F⁺ 0.40")


def test_only_the_marked_part_of_the_docs_is_rewritten(load, tmp_path):
    reproduce, page, figure = load("reproduce"), tmp_path / "paper.md", tmp_path / "new.png"
    original = (ROOT / "docs" / "paper.md").read_text("utf-8")
    page.write_text(original, "utf-8")
    figure.write_bytes(b"picture")
    for findings in ("first table\n", "second table\n"):
        reproduce.update_docs(tmp_path, findings, figure)
    before, after = original.split(reproduce.BEGIN)[0], original.split(reproduce.END)[1]
    marked = f"{reproduce.BEGIN}\nsecond table\n{reproduce.END}"
    assert page.read_text("utf-8") == before + marked + after
    assert (tmp_path / "images" / "paper.png").read_bytes() == b"picture"

    page.write_text("no markers")
    with pytest.raises(AirfoilError, match="lacks the markers"):
        reproduce.update_docs(tmp_path, "table\n", figure)
