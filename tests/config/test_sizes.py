import pytest

from airfoil_rl.config.loading import dump_config, load_config
from airfoil_rl.controllers.policy import PolicyController
from airfoil_rl.errors import ConfigError
from airfoil_rl.learning.online import OnlineLearner
from airfoil_rl.runtime.mailboxes import Slot
from airfoil_rl.runtime.shared_memory import SLOT_BYTES
from airfoil_rl.settings import Config

TAPS = [0.9, *(number / 100 for number in range(63))]
WIDE = {"rig.taps": TAPS, "observation.taps": TAPS, "observation.history_steps": 200}


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"observation.history_steps": 200, "observation.step_s": 1}, {"observation.step_s": 0.1}),
        (
            {"rig.taps": TAPS, "loop.rate_hz": 2000, "loop.episode_s": 400},
            {"loop.episode_s": 100},
        ),
        (WIDE | {"agent.buffer_s": 60, "loop.episode_s": 60}, {"loop.episode_s": 10}),
        ({"loop.episode_s": 9000, "agent.return_span_s": 1}, {"agent.return_span_s": 0.1}),
        ({"agent.hidden": [2048] * 3}, {"agent.hidden": [1024] * 3}),
        ({"agent.batch_size": 8192, "agent.policy_delay": 100}, {"agent.policy_delay": 2}),
        (WIDE, {"agent.buffer_s": 300}),
    ],
)
def test_too_large_a_config_is_refused_with_a_setting_that_cures_it(settings, cure):
    for source in ("aoa16", Config()):
        with pytest.raises(ConfigError, match=f"the limit is .*; lower .*{next(iter(cure))}"):
            load_config(source, settings)
    load_config("aoa16", settings | cure)


def test_the_largest_policy_reaches_the_loop():
    config = load_config("aoa16", WIDE | {"agent": {"kind": "dqn", "hidden": [307], "buffer_s": 1}})
    with pytest.raises(ConfigError, match="weights"):
        load_config(config, {"agent.hidden": [308]})
    slot = Slot(memoryview(bytearray(SLOT_BYTES)))
    slot.put(PolicyController(OnlineLearner(config).policy(), config.channels))
    assert slot.sequence == 1


def test_a_stored_config_opens_whatever_its_size(tmp_path):
    large = Config.model_validate({"agent": {"hidden": [2048] * 3}})
    (tmp_path / "episodes").mkdir()
    (tmp_path / "config.yaml").write_text(dump_config(large))
    assert load_config(tmp_path / "config.yaml") == large
    assert load_config(large, {"reward.air_penalty": 0.5}).agent == large.agent
