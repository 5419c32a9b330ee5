import numpy as np
import pytest

import airfoil_rl
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.agents.dqn.settings import DqnSettings
from airfoil_rl.learning.agents.dqn.update import Dqn
from airfoil_rl.learning.buffer import Transitions
from airfoil_rl.storage.run_folder import RunFolder


def test_it_finds_the_known_q_values_of_a_two_state_problem():
    """Action 1 costs 0.2 and leads to the state that pays 1; action -1 leads to the other.

    With a discount of a half, the states have the values 0.6 and 1.6. Action 0 is no level.
    """
    state, action = np.float32([[0, 0, 1, 1, 0], [-1, 1, -1, 1, 0]])[..., None]
    reward = state - 0.2 * (action == 1) + 100 * (action == 0)
    batch = Transitions(state, action, np.float32(reward), state * 0 + 0.5, np.float32(action == 1))
    dqn = Dqn(1, np.float32([[-1], [1]]), DqnSettings(batch_size=5), np.random.default_rng(0))
    for _ in range(1000):
        dqn.learn(batch)
    q_values = np.float32([[0], [1]])
    for number, (weight, bias) in enumerate(dqn.actor.layers()):
        q_values = (np.maximum(q_values, 0) if number else q_values) @ weight + bias
    np.testing.assert_allclose(q_values, [[0.3, 0.6], [1.3, 1.6]], atol=0.03)


def test_it_trains_resumes_and_evaluates_on_its_levels_alone(tmp_path):
    overrides = {"training.episodes": 1, "agent.levels_volts": [0, 3, 5]}
    airfoil_rl.train("aoa16-on-off.yaml", tmp_path, overrides=overrides)
    airfoil_rl.resume(tmp_path, overrides={"training.episodes": 3})
    assert airfoil_rl.evaluate(tmp_path, episodes=1)[0].metrics.good
    commands = np.concatenate(
        [each.rows["command"][:, 0] for each in RunFolder(tmp_path).episodes()]
    )
    assert set(commands) == {0, 3, 5}


@pytest.mark.parametrize("levels", [[5], [1, 5], [0, 5, 2], [0, 6]])
def test_unusable_levels_are_refused(levels):
    with pytest.raises(ConfigError, match=r"agent\.levels_volts"):
        airfoil_rl.load_config("aoa16-on-off.yaml", {"agent.levels_volts": levels})
