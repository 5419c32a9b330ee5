"""Tasks on other signals and actuators than the paper's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rows import make_rows

from airfoil_rl.config.loading import load_config
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.limits import Limiter
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.channels import Actuator, Channels, Signal, why_channels_differ
from airfoil_rl.task.flow import Wing
from airfoil_rl.task.metrics import Trace, score
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.settings import Observation, Task, WeightedReward
from airfoil_rl.task.setup import Setup

LIFT, DRAG = Signal(name="lift", unit="N"), Signal(name="drag", unit="N")
FLAP = Actuator(name="flap", unit="deg", min=-10, max=30, safe=0)
PLASMA = Actuator(name="plasma", unit="%", min=10, max=60, safe=10)
BALANCE = Channels(signals=[LIFT, DRAG], actuators=[FLAP, PLASMA])


def setup_with(*terms, **reward):
    seen = Observation(signals=["drag", "lift"], history_steps=2)
    task = Task.of(100, seen, WeightedReward(terms=terms, **reward), BALANCE)
    return Setup(channels=BALANCE, task=task, wing=Wing(), rig_kind="sim", simulated=True, seed=0)


def test_an_observation_is_the_named_signals_then_every_command():
    task = setup_with({"signal": "lift", "goal": "maximise"}).task
    rows = make_rows([[1, 10], [2, 20], [3, 30]], [[-1, 11], [-2, 12], [-3, 13]])
    assert Observer(task, BALANCE)(rows, 2).tolist() == [20, 2, 30, 3, -1, 11, -2, 12]


@pytest.mark.parametrize(
    ("term", "merit"),
    [
        ({"goal": "maximise", "weight": 2}, 6),
        ({"goal": "maximize"}, 3),
        ({"goal": "minimise", "weight": 0.5}, -1.5),
        ({"goal": "hold", "target": 7, "weight": 2}, -8),
        ({"goal": "hold", "target": -1}, -4),
    ],
)
def test_a_weighted_reward_pays_for_the_next_reading_less_each_distance_from_safe(term, merit):
    setup = setup_with(
        {"signal": "lift"} | term, {"signal": "drag", "goal": "minimise"}, air_penalty=0.1
    )
    rows = make_rows([[99, 99], [3, 0.5]], [[-4, 30], [99, 99]])
    assert rewards(rows, BALANCE, setup.task.reward) == pytest.approx(
        [merit - 0.5 - 0.1 * (4 + 20)]
    )


def test_a_lift_task_has_figures_for_every_channel_and_no_verdict():
    setup = setup_with({"signal": "lift", "goal": "hold", "target": 2}, air_penalty=0)
    rows = make_rows([[1, 0.5], [4, 0.5]] * 50 + [[1, 0.5]], [[-6, 10], [12, 35]] * 50 + [[0, 10]])
    metrics = score([Trace(rows, rewards(rows, BALANCE, setup.task.reward))], setup, Calibration())
    assert (metrics.good, metrics.attached_fraction, metrics.air_fraction) == (None, None, None)
    assert (metrics.signals["lift"].mean, metrics.signals["lift"].std) == (2.5, 1.5)
    assert (metrics.mean_reward, metrics.error_max) == (-1.5, 2)
    flap, plasma = metrics.actuators.values()
    assert (flap.mean, flap.command_fraction) == pytest.approx((3, 9 / 30))
    assert (plasma.mean, plasma.command_fraction) == pytest.approx((22.5, 0.25))
    assert metrics.command_fraction == pytest.approx(0.275)


def test_a_lift_task_with_no_score_has_no_verdict_either():
    setup = setup_with({"signal": "lift", "goal": "maximise"})
    rows = make_rows([[1, 0.5]] * 9, [[0, 10]] * 9)
    metrics = score([Trace(rows, np.zeros(8))], setup, Calibration())
    assert metrics.problem
    assert metrics.good is None


@given(
    actuator=st.sampled_from([FLAP, PLASMA]),
    requests=st.lists(st.floats(allow_nan=True, allow_infinity=True), max_size=50),
)
def test_any_actuator_stays_in_its_range_and_slew_and_falls_back_to_safe(actuator, requests):
    limiter = Limiter(actuator.model_copy(update={"slew_per_s": 200}), 100)
    last = actuator.safe
    for request in requests:
        command = limiter.limit(request)
        assert actuator.min <= command <= actuator.max
        assert abs(command - last) <= 2 + 1e-9 if np.isfinite(request) else command == actuator.safe
        last = command
    assert limiter.make_safe() == actuator.safe


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"signals": [DRAG]}, "no signal 'lift'"),
        ({"signals": [Signal(name="lift", unit="lbf")]}, "in N, and the rig gives it in lbf"),
        ({"actuators": [PLASMA, FLAP]}, "in that order"),
        ({"actuators": [FLAP]}, "needs the actuators"),
        ({"actuators": [FLAP.model_copy(update={"safe": 5}), PLASMA]}, "safe at 5"),
    ],
)
def test_a_policy_fits_only_the_channels_that_it_learned_on(other, cause):
    assert why_channels_differ([LIFT], BALANCE.actuators, BALANCE) is None
    rig = Channels(**{"signals": BALANCE.signals, "actuators": BALANCE.actuators} | other)
    assert cause in why_channels_differ([LIFT], BALANCE.actuators, rig)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("observation.signals=[lyft]", "nearest valid name is 'lift'"),
        ("observation.signals=[lift, lift]", "listed twice"),
        ("reward.terms=[{signal: drag, goal: minimise}]", "no signal 'drag'"),
        ("reward.terms=[{signal: lift, goal: hold}]", "needs one"),
        ("reward.terms=[{signal: lift, goal: maximise, target: 1}]", "goal: hold"),
        ("reward.terms=[]", "terms"),
        ("rig.sections.3.width=2", "rig.sections: has no such entry"),
        ("rig.sections.1.width=-2", "--set: rig.sections.1.width: should be greater than 0"),
        ("rig.sections=[{name: a}, {name: a}]", "two channels are named a"),
        ("rig.sections=[{name: lift}]", "two channels are named lift"),
    ],
)
def test_a_mistake_in_the_channels_is_named(change, cause):
    with pytest.raises(ConfigError, match=cause):
        load_config("three-valves.yaml", [change])


def test_set_changes_one_entry_of_a_list():
    sections = load_config("three-valves.yaml", ["rig.sections.2.width=3"]).rig.sections
    assert [(each.name, each.width) for each in sections] == [
        ("root", 1),
        ("middle", 1),
        ("tip", 3),
    ]
