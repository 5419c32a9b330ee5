"""One report on a week's worth of oddities, made by the command and read in Chromium."""

import base64
import re
from itertools import product

import numpy as np
import pytest
from support.browser import chromium
from support.command import airfoil_rl
from support.logs import MadeUpRun, read_csv

from airfoil_rl.reports.report import report
from airfoil_rl.storage.episode import Note

NAME = "=风洞 <b>$x_{ & 1"
NOTE = '=1+1 <img src="x" onerror="document.title=1">\n第二行'
ORIGINS = {
    "performance": "PARTLY SIMULATED",
    "pulse-map-1": "MEASURED",
    "learning": "SIMULATED",
    "trace-A": "SIMULATED",
    "trace-B": "MEASURED",
    "spectra": "PARTLY SIMULATED",
    "chord": "PARTLY SIMULATED",
    "generalisation": "SIMULATED",
    "timing": "MEASURED",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    week = tmp_path_factory.mktemp("week")
    learned = MadeUpRun(week / NAME)
    learned.log("train", notes=(Note(1.5, NOTE),))
    learned.log("test").write_bytes(b"cut short")
    learned.log("test")
    learned.log("evaluate", volts=2.5 + 2 * np.sin(2 * np.pi * np.arange(501) / 4))
    learned.log("evaluate", overrides={"flow.speed_mps": 8})
    learned.log("evaluate", stop_reason="<i>fault</i>")
    measured = MadeUpRun(week / "pulses $_{$", source="pi-i2c.yaml")
    for frequency_hz, duty in product([10, 25], [0.25, 0.5]):
        pulsed = {"kind": "pulsed", "frequency_hz": frequency_hz, "duty": duty, "volts": 5}
        measured.log("baseline", volts=5 * duty, controller=pulsed, late_s=0.002)
    return airfoil_rl("report", week), week / "report"


def test_the_command_names_what_it_left_out_and_warns_of_nothing_else(made):
    done, _ = made
    assert "5 SIMULATED and 4 measured episodes" in done.stdout
    assert re.fullmatch(r"Left out: .*000002-test\.h5 is damaged.*\n", done.stderr)


def test_every_figure_says_where_its_data_came_from(made):
    _, folder = made
    page = (folder / "index.html").read_text("utf-8")
    figures = dict(re.findall(r'id="figure-(.+?)">\s*<img [^>]*base64,(.+?)"', page))
    assert list(figures) == list(ORIGINS)
    for name, origin in ORIGINS.items():
        assert f"<!-- {origin} -->" in base64.b64decode(figures[name]).decode()
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        flags = {row["simulated"] for row in read_csv(folder / f"{name}.csv")}
        assert ("True" in flags, "False" in flags) == ("SIMULATED" in origin, origin != "SIMULATED")


def test_the_tables_hold_the_known_numbers_and_the_users_text(made):
    _, folder = made
    spectrum = [row for row in read_csv(folder / "spectra.csv") if row["group"] == "A"]
    peak = max(spectrum, key=lambda row: float(row["volts_amplitude"]))
    found = [float(peak[key]) for key in ("frequency_hz", "f_plus", "volts_amplitude")]
    assert found == pytest.approx([25, 0.5, 2], rel=0.01)
    late = [row for row in read_csv(folder / "timing.csv") if row["column"] == "late_s"]
    assert float(late[-1]["at_least_ms"]) == pytest.approx(2, rel=0.12)
    assert [row["c_mu"] == "" for row in read_csv(folder / "results.csv")] == [0, 0, 1, 1, 1, 1]
    (note,) = read_csv(folder / "notes.csv")
    assert (note["run"], note["text"]) == (f"'{NAME}", f"'{NOTE}")


def test_the_page_works_offline_and_shows_text_as_text(made):
    address, requested = (made[1] / "index.html").as_uri(), []
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        text = page.inner_text("main")
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        files = page.evaluate("[...document.links].filter(a => !a.hash).map(a => a.pathname)")
    assert requested == [address]
    assert drawn == [True] * len(ORIGINS)
    assert all((made[1] / path.rpartition("/")[2]).is_file() for path in files)
    for words in (NAME, NOTE, "000002-test.h5", "evaluate episode 6: <i>fault</i>"):
        assert words in text


def test_a_run_with_no_result_yet_still_gets_its_page(tmp_path):
    MadeUpRun(tmp_path).log("check", controller={"kind": "off"})
    assert report(tmp_path).page == tmp_path / "report" / "index.html"
    assert "No test, evaluation" in (tmp_path / "report" / "index.html").read_text("utf-8")
