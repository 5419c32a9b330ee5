"""Results that would look right and mean nothing."""

import numpy as np
import pytest
from support.command import airfoil_rl as command
from support.logs import MadeUpRun, read_csv
from support.rows import make_rows, one_tap_setup

import airfoil_rl
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.metrics import Trace, score
from airfoil_rl.task.reward import rewards

SETUP = one_tap_setup()
GUSTS = {"seed": 1, "flow.aoa_deg": 14, "rig.stall": {"gust_deg": 1.5, "gust_chords": 50}}


def trace(invalid=(), cp=-0.1, **options):
    rows = make_rows(np.full(551, cp), np.ones(551))
    rows["valid"][invalid or []] = 0
    return Trace(rows, rewards(rows, SETUP.channels, SETUP.task.reward), **options)


def scored(*traces):
    return score(traces, SETUP, Calibration())


def test_a_score_needs_most_of_its_ticks_and_a_good_one_nearly_all():
    few, most, nearly_all = (scored(trace(slice(50, end))) for end in (549, 100, 60))
    assert (few.attached_fraction, few.mean_reward, few.valid_fraction) == (None, None, 0.002)
    assert (most.attached_fraction, most.valid_fraction, most.good) == (1, 0.9, False)
    assert nearly_all.good


def test_a_reward_from_an_invalid_next_reading_is_left_out():
    spoilt = trace(slice(550, 551))
    spoilt.reward[-1] = 1000
    assert scored(spoilt).mean_reward == pytest.approx(0.99)


def test_a_rejected_episode_is_not_pooled():
    still_air = trace(cp=0, rejection="No tap feels wind")
    assert scored(trace(cp=-0.5), still_air).attached_fraction == 0
    assert scored(still_air).attached_fraction is None


def test_one_separated_rest_shows_that_blowing_was_needed():
    gust, usual = (trace(unblown_attached_fraction=share) for share in (1, 0))
    assert not scored(gust, gust).good
    assert scored(gust, gust, usual).good


def test_a_log_of_still_air_has_no_score_even_if_nothing_checked_it_then(tmp_path):
    run = MadeUpRun(tmp_path / "run")
    run.log("evaluate", cp=0.001)
    run.log("evaluate", cp=-0.5)
    assert [each.metrics.attached_fraction for each in airfoil_rl.replay(run.path)] == [None, 0]
    page = airfoil_rl.report(run.path).page
    (result,) = read_csv(page.with_name("results.csv"))
    assert (result["episodes"], result["attached_fraction"]) == ("1", "0.0")
    assert "No tap feels wind" in page.read_text("utf-8")


def test_below_stall_every_view_says_that_the_result_shows_nothing(trained, tmp_path):
    out = tmp_path / "low"
    said = command("evaluate", trained.run, "--aoa", 9, "--episodes", 1, "--out", out).stdout
    assert "shows nothing about the controller" in said and "flow.aoa_deg" in said
    assert "good" not in said
    (result,) = read_csv(airfoil_rl.report(out).page.with_name("results.csv"))
    assert result["good_seeds"] == "0" and "shows nothing" in result["problem"]


def test_a_gusty_flow_that_is_attached_in_some_rests_trains_to_a_good_policy(tmp_path):
    result = airfoil_rl.train("aoa16.yaml", tmp_path, overrides=GUSTS | {"training.episodes": 4})
    assert any(each.metrics.unblown_attached_fraction == 1 for each in result.episodes)
    assert all(metrics.good for metrics in result.best.values())


def test_on_the_simulator_a_fault_names_the_setting(tmp_path):
    with pytest.raises(airfoil_rl.AirfoilError, match=r"cannot give.*offset_pa"):
        airfoil_rl.baseline(
            "aoa16.yaml", "off", out=tmp_path, overrides=["rig.sensors.offset_pa=500"]
        )


def test_a_run_that_would_end_untrained_says_why(tmp_path):
    settings = {"training.episodes": 1, "loop.episode_s": 1, "agent.warm_up_s": 5}
    with pytest.raises(airfoil_rl.AirfoilError, match=r"no update.*agent.warm_up_s"):
        airfoil_rl.train("aoa16.yaml", tmp_path, overrides=settings)
    assert not (tmp_path / "policies" / "best.h5").exists()
