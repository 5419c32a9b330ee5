"""A report replaces an earlier report, and nothing else."""

import pytest

from airfoil_rl.errors import StorageError
from airfoil_rl.reports.folder import report_folder


def write(out, *names, text="report"):
    with report_folder(out) as draft:
        for name in names:
            (draft / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_it_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write(tmp_path, "index.html", "stale.pdf")
    (tmp_path / "mine.csv").write_text("mine")
    write(tmp_path, "index.html", text="new")
    assert contents(tmp_path) == {"index.html": "new", "mine.csv": "mine"}
    with pytest.raises(StorageError, match=r"mine\.csv is not from an earlier report"):
        write(tmp_path, "index.html", "mine.csv")
    assert contents(tmp_path) == {"index.html": "new", "mine.csv": "mine"}


@pytest.mark.parametrize("out", [".", "index.html"])
def test_it_refuses_what_is_not_a_report(tmp_path, out):
    (tmp_path / "index.html").write_text("thesis")
    with pytest.raises(StorageError, match="not an earlier report"):
        write(tmp_path / out, "index.html")
    assert contents(tmp_path) == {"index.html": "thesis"}


def test_a_failure_leaves_the_earlier_report(tmp_path):
    write(tmp_path, "index.html")
    before = set(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt), report_folder(tmp_path) as draft:
        (draft / "index.html").write_text("half")
        raise KeyboardInterrupt
    assert (set(tmp_path.iterdir()), contents(tmp_path)) == (before, {"index.html": "report"})
