"""Learning with several actuators, signed ones, and signals of any size."""

import numpy as np
import pytest
from support.rows import make_rows

import airfoil_rl
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.offline import OfflineLearner
from airfoil_rl.learning.online import OnlineLearner

LINK = {"driver": "modbus", "link": {"host": "127.0.0.1"}}
FLAP = {"name": "flap", "unit": "deg", "min": -20, "max": 20, "safe": 5}
VALVE = {"name": "jet"}


def config_with(*actuators, **agent):
    """A rig with a load cell and no taps. It is never opened."""
    outputs = [
        LINK | {"address": address, "encoding": "int16", "counts_per_volt": 100} | each
        for address, each in enumerate(actuators)
    ]
    cell = {"encoding": "float32", "signals": [{"name": "lift", "unit": "N", "address": 0}]}
    rig = {"kind": "hardware", "calibration": "none", "sensors": LINK | cell, "actuators": outputs}
    return airfoil_rl.load_config(
        "aoa16.yaml",
        {
            "rig": rig,
            "observation": {"taps": [], "signals": ["lift"], "history_steps": 1},
            "reward": {
                "kind": "weighted",
                "terms": [{"signal": "lift", "goal": "maximise"}],
                "air_penalty": 0,
            },
            "agent": {"hidden": [16], "batch_size": 64, "updates_per_s": 10, "horizon_s": 0.01}
            | agent,
            "offline": {"updates": 1000, "imitation": 0},
        },
    )


def exploring(config, policy, explored_s, steps):
    explorer = config.agent.explorer()(policy, config.channels, config.agent, explored_s, 0)
    rows = make_rows(np.zeros(2), np.zeros((2, len(config.channels.actuators))))
    return np.array([explorer.act(rows, step) for step in range(steps)])


def learned_commands(config, best, newtons):
    """From a log of random commands, in which lift falls with each one's distance from `best`."""
    learner = OfflineLearner(config)
    commands = exploring(config, learner.policy(), 0, steps=400)
    ranges = [each.max - each.min for each in config.channels.actuators]
    lift = newtons * (2 - (abs(commands - best) / ranges).sum(axis=1))
    rows = make_rows(np.roll(lift, 1), commands)
    rows["requested"] = commands
    learner.remember(rows, config.channels)
    list(learner.study())
    return np.median(learner.policy().commands(learner.buffer.contents().observation), axis=0)


@pytest.mark.parametrize("newtons", [0.001, 5000])
def test_td3_finds_a_flap_angle_and_a_valve_whatever_the_size_of_the_lift(newtons):
    flap, jet = learned_commands(config_with(FLAP, VALVE), [-8, 5], newtons)
    assert flap == pytest.approx(-8, abs=3) and jet > 4


def test_dqn_finds_the_best_combination_of_levels():
    config = config_with(FLAP, VALVE, kind="dqn")
    assert config.agent.choices(config.channels.actuators) == tuple(
        (flap, jet) for flap in (-20, 5, 20) for jet in (0, 5)
    )
    assert learned_commands(config, [5, 5], 0.001).tolist() == [5, 5]
    config = config_with(FLAP, VALVE, kind="dqn", levels={"flap": [-10, 0, 10]})
    assert learned_commands(config, [-10, 0], 5000).tolist() == [-10, 0]


@pytest.mark.parametrize(
    ("levels", "problem"),
    [
        ({"flop": [0, 1]}, "nearest valid name is 'flap'"),
        ({"flap": [0, 21]}, "beyond the range of flap"),
        ({"flap": [5, 0]}, "should rise"),
        ({"flap": [0, 0.1]}, "steps of 0.8 or more"),
    ],
)
def test_unusable_levels_are_refused(levels, problem):
    with pytest.raises(ConfigError, match=problem):
        config_with(FLAP, kind="dqn", levels=levels)


def test_too_many_combinations_are_refused():
    with pytest.raises(ConfigError, match="512 combinations"):
        config_with(*({"name": f"jet{number}"} for number in range(9)), kind="dqn")


def test_random_commands_swing_a_valve_fully_and_try_a_flap_everywhere():
    config = config_with(FLAP, VALVE)
    flap, jet = exploring(config, OnlineLearner(config).policy(), 0, steps=400).T
    assert np.isin(jet, [0, 5]).mean() > 0.8
    assert np.histogram(flap, 8, (-20, 20))[0].min() > 10


def test_a_valve_that_the_policy_keeps_shut_is_still_tried_fully_open():
    config = config_with(VALVE, {"name": "other"})
    shut = Policy(config.task, ((np.zeros((3, 2), "f4"), np.full(2, -9, "f4")),))
    is_open = exploring(config, shut, 100, steps=2000) == 5
    assert (is_open.mean(axis=0) > 0.05).all() and not is_open.all(axis=1).any()


def test_three_valves_gain_lift_and_leave_the_useless_one_shut_though_air_is_dear(tmp_path):
    overrides = {"rig.lift.span_m": 0.15}
    (best,) = airfoil_rl.train("three-valves", tmp_path, seed=1, overrides=overrides).best.values()
    root, middle, tip = (each.command_fraction for each in best.actuators.values())
    # The lift is 1.42 N with every valve shut, and 2.16 N at most.
    assert best.signals["lift"].mean > 1.9
    assert min(root, middle) > 0.1 and tip < 0.05
