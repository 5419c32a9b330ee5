import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airfoil_rl.twin.verification import verify

ATTACHED, LIGHT, MODERATE, FULL = -0.1, -0.35, -0.45, -0.55


def scores(pairs):
    forecast, observed = np.array(pairs).T
    return verify(forecast, observed, threshold_cp=-0.3, stalled_cp=-0.6)


def test_a_table_worked_by_hand():
    hits = [(LIGHT, LIGHT)] * 4 + [(FULL, MODERATE)] * 2 + [(LIGHT, MODERATE), (FULL, LIGHT)]
    result = scores(
        hits + [(ATTACHED, FULL)] * 2 + [(LIGHT, ATTACHED)] + [(ATTACHED, ATTACHED)] * 4
    )
    counts = result.hits, result.misses, result.false_alarms, result.correct_negatives
    assert counts == (8, 2, 1, 4)
    assert result.fraction_correct == 12 / 15
    assert result.miss_rate == 2 / 10
    assert result.false_alarm_rate == 1 / 5
    assert result.false_alarm_ratio == 1 / 9
    assert result.threat_score == 8 / 11
    levels = result.right_level, result.one_level_too_high, result.one_level_too_low
    assert levels == (4 / 8, 2 / 8, 1 / 8)


def test_scores_of_what_never_happened_are_none():
    result = scores([(ATTACHED, ATTACHED)] * 3)
    assert result.fraction_correct == 1
    assert result.miss_rate is result.threat_score is result.roc_area is None
    assert result.roc == []


@given(st.lists(st.tuples(*[st.sampled_from((ATTACHED, LIGHT, MODERATE, FULL))] * 2), max_size=30))
def test_the_roc_area_is_that_under_the_curve(pairs):
    result = scores([*pairs, (LIGHT, ATTACHED), (LIGHT, FULL)])
    false_alarm_rates, hit_rates = np.transpose(result.roc)
    assert result.roc[-1] == (1, 1)
    assert result.roc_area == pytest.approx(np.trapezoid(hit_rates, false_alarm_rates))
