"""The Gymnasium environment, on the simulator and on emulated devices."""

import gc
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.command import wait_until
from support.emulation import emulated_rig

import airfoil_rl
from airfoil_rl.errors import AirfoilError, ConfigError, RigError
from airfoil_rl.gym import AirfoilEnv
from airfoil_rl.storage.run_folder import RunFolder

SHORT = {"loop.episode_s": 0.6, "loop.rest_s": 0.1}
# The faults that a busy machine causes are not what these tests are about.
PATIENT = ["loop.episode_s=100", "loop.rest_s=0", "limits.stall_s=5", "limits.fault_s=2"]
OPEN = np.ones(1, np.float32)

pytestmark = pytest.mark.filterwarnings("ignore:The loop has no real-time priority")


def play(env, actions, **reset):
    steps = [(env.reset(**reset)[0], 0.0, False, False, {})]
    return steps + [env.step(np.float32([action])) for action in actions]


def logged(env):
    return list(RunFolder(env.run_path).episodes())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("config", ["aoa16.yaml", "three-valves.yaml"])
def test_check_env_passes_without_a_warning(tmp_path, monkeypatch, config):
    monkeypatch.chdir(tmp_path)
    with gymnasium.make("airfoil_rl.gym:Airfoil-v0", config=config, overrides=SHORT) as env:
        check_env(env.unwrapped)


def test_stock_stable_baselines3_trains_on_it(tmp_path):
    stable_baselines3 = pytest.importorskip("stable_baselines3")
    with AirfoilEnv(out=tmp_path, overrides=SHORT) as env:
        model = stable_baselines3.TD3("MlpPolicy", env, batch_size=8, seed=0, device="cpu")
        before = model.predict(np.zeros(15, np.float32))[0]
        model.learn(120)
    assert model.predict(np.zeros(15, np.float32))[0] != before
    assert [each.complete for each in airfoil_rl.replay(tmp_path)] == [True, True]


@pytest.mark.parametrize("step_ticks", [1, 3])
def test_what_the_agent_gets_is_what_the_log_holds(tmp_path, step_ticks):
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, 60 // step_ticks)
    overrides = SHORT | {"observation.step_s": step_ticks / 100, "loop.rest_s": 0}
    with AirfoilEnv(out=tmp_path, overrides=overrides) as env:
        _, *steps = play(env, actions)
        with pytest.raises(AirfoilError, match="reset"):
            env.step(OPEN)
    observations, earned, terminated, truncated, infos = map(np.array, zip(*steps, strict=True))
    (episode,) = logged(env)
    ends = episode.active[step_ticks - 1 :: step_ticks]
    volts = (actions.clip(-1, 1) + 1) * 2.5
    np.testing.assert_allclose(episode.active["command"][:, 0], volts.repeat(step_ticks), atol=1e-5)
    np.testing.assert_array_equal(observations[:, 9], ends["signal"][:, 5])
    np.testing.assert_array_equal(observations[:, -1], ends["command"][:, 0])
    np.testing.assert_array_equal(observations[1:, -2], ends["command"][:, 0][:-1])
    by_step = episode.reward[step_ticks - 1 : -1].reshape(-1, step_ticks).mean(axis=1)
    np.testing.assert_allclose(earned[1:], by_step, atol=1e-6)
    assert truncated.tolist() == [False] * (len(actions) - 1) + [True] and not terminated.any()
    assert {info["late_ticks"] for info in infos} == {0}
    assert infos[-1]["metrics"]["mean_reward"] == episode.metrics.mean_reward


def test_seeded_resets_repeat_and_actions_and_conditions_matter(tmp_path):
    with AirfoilEnv(out=tmp_path, overrides=SHORT) as env:

        def trace(action, **reset):
            return np.array([step[0][9] for step in play(env, [action] * 30, **reset)])

        first = trace(-1, seed=1)
        assert not np.array_equal(trace(-1), first)
        assert not np.array_equal(trace(-1, seed=2), first)
        np.testing.assert_array_equal(trace(-1, seed=1), first)
        assert trace(1, seed=1)[-1] > -0.3 > first[-1]
        assert trace(-1, options={"aoa_deg": 4})[-1] > -0.3
        with pytest.raises(ConfigError, match="aoa_deg"):
            env.reset(options={"aoa": 4})
    assert [each.metadata.flow.aoa_deg for each in logged(env)] == [16] * 5 + [4]


def test_the_limits_hold_and_a_nan_action_ends_the_episode(tmp_path):
    env = AirfoilEnv(out=tmp_path, overrides=SHORT | {"limits.slew_volts_per_s": 100})
    assert [step[4]["volts"] for step in play(env, [9] * 6)[1:]] == [1, 2, 3, 4, 5, 5]
    with pytest.raises(AirfoilError, match="finite"):
        env.step(np.float32([np.nan]))
    assert "finite" in logged(env)[0].stop_reason


def test_actions_span_each_range_and_large_signals_are_not_clipped(flap_rig, tmp_path):
    with AirfoilEnv(flap_rig, tmp_path, overrides={"rig.lift.span_m": 100}) as env:
        assert env.reset()[0][-2:].tolist() == [-5, 0]
        observation, *_, info = env.step(np.float32([-0.5, 0.5]))
        assert info["commands"] == {"襟翼": -10, "plasma": 0.75} and "volts" not in info
        assert observation[-4:].tolist() == [-5, 0, -10, 0.75]
        with pytest.raises(AirfoilError, match=r"per actuator \(2 here\)"):
            env.step(OPEN)
    assert observation[4] == logged(env)[0].rows["signal"][100, 0] > 500


def test_an_overdue_action_makes_every_actuator_safe_at_once(tmp_path):
    overrides = [*PATIENT, "limits.slew_volts_per_s=100"]
    with AirfoilEnv("three-valves.yaml", tmp_path, overrides=overrides, realtime=True) as env:
        env.reset()
        while min(env.step(np.ones(3))[4]["commands"].values()) < 5:
            pass
        late_ticks = 0
        while late_ticks < 12:
            time.sleep(0.3)
            late_ticks = env.step(np.ones(3))[4]["late_ticks"]
    assert [-5, -5, -5] in np.diff(logged(env)[0].active["command"], axis=0).tolist()


def open_valve(env, rig):
    env.reset()
    while rig.tunnel.volts < 4:
        env.step(OPEN)


def test_a_silent_agent_loses_the_valve_and_comes_back_to_fresh_rows(tmp_path):
    with emulated_rig(tmp_path, "tcp", PATIENT) as rig:
        with AirfoilEnv(rig.config_path, tmp_path / "run") as env:
            open_valve(env, rig)
            wait_until(lambda: rig.tunnel.volts == 0)
            (journal,) = env.run_path.glob("episodes/*.journal")
            size = journal.stat().st_size
            wait_until(lambda: journal.stat().st_size > size + 2000, "logging to go on")
            observation, *_, info = env.step(np.float32([0]))
        assert rig.tunnel.volts == 0
    rows = logged(env)[0].active
    since = rows[(rows["policy_version"] == rows["policy_version"].max()).argmax() :]
    assert info["late_ticks"] >= 11 and since["command"][0, 0] == 2.5
    assert (since["signal"][:, 5] == observation[9]).any()
    last_open = rows[rows["policy_version"] == rows["policy_version"].max() - 1]
    assert 0 < np.count_nonzero(last_open["command"][:, 0]) <= 11


def test_garbage_collection_frees_the_rig_and_a_fault_reaches_the_agent(tmp_path):
    with emulated_rig(tmp_path, "tcp", [*PATIENT[:3], "limits.fault_s=1"]) as rig:
        env = AirfoilEnv(rig.config_path, tmp_path / "dropped", patience_s=1)
        open_valve(env, rig)
        del env
        gc.collect()
        assert rig.tunnel.volts == 0 and list(tmp_path.glob("dropped/episodes/*.h5"))

        env = AirfoilEnv(rig.config_path, tmp_path / "faulty")
        open_valve(env, rig)
        rig.command("nan")
        wait_until(lambda: list(tmp_path.glob("faulty/episodes/*.h5")))
        with pytest.raises(RigError, match="NaN"):
            env.step(OPEN)
        assert rig.tunnel.volts == 0


SCRIPT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
from airfoil_rl.gym import AirfoilEnv

env = AirfoilEnv(*sys.argv[1:3], patience_s=1)
env.reset()
try:
    while env.step([1])[4]["volts"] < 5 or sys.argv[3] == "interrupt":
        pass
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_a_script_that_never_closes_leaves_the_valve_shut_and_the_episode_saved(tmp_path, ending):
    with emulated_rig(tmp_path, "tcp", PATIENT) as rig:
        words = [sys.executable, "-c", SCRIPT, rig.config_path, tmp_path / "run", ending]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as script:
            if ending == "interrupt":
                wait_until(lambda: rig.tunnel.volts > 4)
                time.sleep(0.1)
                script.send_signal(signal.SIGINT)
            assert ("interrupted" in script.communicate()[0]) == (ending == "interrupt")
        assert (script.returncode, rig.tunnel.volts) == (0, 0)
    assert [path.suffix for path in tmp_path.glob("run/episodes/*")] == [".h5"]
