"""The page in headless Chromium."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import chromium
from support.command import PATIENCE_S, wait_until
from support.emulation import emulated_rig
from support.logs import episode_rows, flap_setup
from support.service import Api, logged, served_run, web_server

from airfoil_rl.config.loading import load_config
from airfoil_rl.runtime.status import Status
from airfoil_rl.task.channels import Signal
from airfoil_rl.task.flow import Flow
from airfoil_rl.web.access import TOKEN_VARIABLE
from airfoil_rl.web.watcher import WebWatcher

MARKUP = '<img src="x" onerror="document.title=1"> <b>bold</b> &amp;'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_S)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def test_an_operator_watches_notes_pauses_and_stops(rig, holding, tmp_path, page):
    def picture():
        return page.locator("#signal-chart canvas").evaluate("canvas => canvas.toDataURL()")

    with served_run(rig, *holding) as run:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(run.api.url)
        expect(page.locator("#origin")).to_have_text("SIMULATED")
        expect(page.locator("#attached")).to_have_text("Attached")
        expect(page.locator("#health")).to_have_text("6/6 OK")
        pictures = set()
        wait_until(lambda: pictures.add(picture()) or len(pictures) > 3, "the trace to move")

        page.fill("#note", MARKUP)
        page.press("#note", "Enter")
        expect(page.locator("#notes li")).to_contain_text(MARKUP)
        assert page.locator("#notes img, #notes b").count() == 0

        page.click("#pause")
        expect(page.locator("#attached")).to_have_text("Separated")
        assert rig.tunnel.volts == 0
        page.click("#resume")
        wait_until(lambda: rig.tunnel.volts > 4)

        server = web_server(run)
        server.suspend()
        expect(page.locator("#state")).to_have_text("NO CONNECTION")
        expect(page.locator("#figures")).to_be_hidden()
        server.resume()
        expect(page.locator("#figures")).to_be_visible()

        page.click("#stop")
        assert run.end()[0] == 0 and rig.tunnel.volts == 0
        expect(page.locator("#figures")).to_be_hidden()
    assert all(url.startswith(run.api.url) for url in requested)
    notes = [note.text for each in logged(tmp_path / "run")[0] for note in each.notes]
    assert notes == [MARKUP]


def test_the_page_asks_for_the_token_and_never_calls_an_unknown_valve_shut(
    tmp_path, holding, page, monkeypatch
):
    monkeypatch.setenv(TOKEN_VARIABLE, "0123456789abcdef")
    with (
        emulated_rig(tmp_path, "tcp", {"limits.stall_s": 5, "limits.fault_s": 1}) as rig,
        served_run(rig, *holding) as run,
    ):
        page.goto(run.api.url)
        page.fill("#token", "0123456789abcdef")
        page.press("#token", "Enter")
        expect(page.locator("#state")).to_have_text("Holding")
        rig.command("silence valve")
        status, last_words = run.end()
        assert status == 1 and "CLOSE THE AIR SUPPLY" in last_words
        expect(page.locator("#figures")).to_be_hidden()
        # On a busy machine the page may miss the last words, and can then only say that.
        assert page.inner_text("#state") in ("FAULT", "NO CONNECTION")
        assert re.search("CLOSE THE AIR|may still be blowing", page.inner_text("#notice-text"))


@contextmanager
def showing(page, setup, values, commands):
    """The page of a real server, for made-up rows. Yields their status and the API."""
    status, web = Status(setup, "made-up", True, Flow()), WebWatcher(say=lambda _: None)
    rows = episode_rows(setup.channels, values, commands)
    rows["reading"], rows["time_s"] = rows["signal"], rows["tick"] / setup.rate_hz
    status.add_rows(rows, "run")
    web.opened(status, controls=None)
    try:
        page.goto(web.url)
        yield status, Api(web.url)
    finally:
        web.closed(status)


def test_a_flap_without_taps_is_shown_in_its_own_terms(page):
    setup = flap_setup(Signal(name="angle", unit="deg"), Signal(name="flow", unit="g/s"))
    values = [[1990, 1, 16, np.nan], [2030, 2, 16, np.nan]]
    with showing(page, setup, values, [-20, 5]) as (status, api):
        expect(page.locator("#signal")).to_have_text("2010 N")
        expect(page.locator("#level-name")).to_have_text("Target 2000 N")
        expect(page.locator("#actuators")).to_have_text("襟翼50%−7.50 deg")
        expect(page.locator("#health")).to_have_text("3/4 OK")
        expect(page.locator("#chord-chart")).to_be_hidden()
        status.paused = True
        expect(page.locator("#state")).to_have_text("Paused, actuator safe")
        assert not re.search("(?i)attached|valve|Cp", page.inner_text("body"))
        live = wait_until(lambda: (reply := api.call("GET", "/api/live"))[0] == 200 and reply[1])
    assert live["trace"]["commands"]["襟翼"][-2:] == [5, -20]
    assert [live["status"][key] for key in ("cp", "volts", "attached_fraction")] == [None] * 3


def test_attachment_is_withheld_or_qualified_with_several_valves_too(page):
    setup = load_config("three-valves.yaml", {"reward": {"kind": "discrete"}}).setup
    with showing(page, setup, [-0.1, -0.2], [[5, 1, 0]]) as (status, _):
        expect(page.locator("#attached")).to_have_text("Attached")
        expect(page.locator("#actuators dd")).to_contain_text(["100%", "20%", "0%"])
        status.attached_in_rest = True
        expect(page.locator("#attached")).to_have_text("Attached anyway")
        status.flow_in_doubt = True
        expect(page.locator("#attached")).to_have_text("–")


def test_three_emulated_valves_are_shown_and_stopped(tmp_path, page):
    patient = {"limits.stall_s": 5, "limits.fault_s": 3}
    with (
        emulated_rig(tmp_path, "tcp", patient, source="three-valves.yaml") as rig,
        served_run(rig, "run", "steady", "--out", tmp_path / "run") as run,
    ):
        page.goto(run.api.url)
        expect(page.locator("#signal")).to_have_text(re.compile(r"^5\.\d\d N$"))
        expect(page.locator("#actuators dt")).to_have_text(["root", "middle", "tip"])
        expect(page.locator("#flow")).to_be_hidden()
        page.click("#pause")
        expect(page.locator("#state")).to_have_text("Paused, valves shut")
        assert rig.tunnel.outputs == {"root": 0, "middle": 0, "tip": 0}
        page.click("#stop")
        assert run.end()[0] == 0
