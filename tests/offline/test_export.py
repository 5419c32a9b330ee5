"""ONNX models against the loop's own commands."""

import json
import shutil

import h5py
import numpy as np
import onnx
import onnxruntime
import pytest
from support.command import airfoil_rl as command

import airfoil_rl
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import StorageError
from airfoil_rl.policies.export import export
from airfoil_rl.storage.policies import save_policy


def assert_matches_a_logged_episode(policy_path, model_path, out):
    airfoil_rl.evaluate(policy_path, episodes=1, out=out)
    onnx.checker.check_model(model_path, full_check=True)
    session = onnxruntime.InferenceSession(model_path)
    with h5py.File(next(out.glob("episodes/*.h5"))) as episode:
        (volts,) = session.run(["volts"], {"observation": episode["observation"][:]})
        assert np.ptp(volts) > 1
        np.testing.assert_allclose(volts[:, 0], episode["volts"][:], atol=1e-4, rtol=0)
        names = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
        seen = dict(zip(names, episode["observation"][50], strict=True))
        assert seen["cp(0.9)[t]"] == episode["cp"][50, -1]
        assert seen["cp(0.4)[t-2]"] == episode["cp"][48, 2]
        assert seen.get("volts[t-5]", episode["volts"][45]) == episode["volts"][45]


def test_a_trained_policy_matches_and_is_never_overwritten(trained, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    assert "SIMULATED" in command("export", run).stdout.splitlines()[0]
    assert_matches_a_logged_episode(run, run / "policies/best.onnx", tmp_path / "logged")
    with pytest.raises(StorageError, match="overwritten"):
        export(run)


@pytest.mark.parametrize(("past_commands", "float32"), [(True, False), (False, True)])
def test_a_policy_that_picks_among_levels_matches(tmp_path, past_commands, float32):
    config = airfoil_rl.load_config("aoa16.yaml", {"observation.past_commands": past_commands})
    rng = np.random.default_rng(0)
    first = rng.normal(size=(config.task.observation_size, 8)).astype(np.float32)
    first[10:] *= 0.01
    # Centred on stalled flow, so that its noise moves the choice about.
    layers = (first, 0.55 * first[:10].sum(axis=0)), (first[:8, :3] ** 2, np.zeros(3, np.float32))
    save_policy(tmp_path / "a.h5", Policy(config.task, layers, 1, ((0.0,), (1.5,), (5.0,))), config)
    model = export(tmp_path / "a.h5", tmp_path / "new" / "a.onnx", float32=float32).path
    assert_matches_a_logged_episode(tmp_path / "a.h5", model, tmp_path / "logged")


@pytest.mark.parametrize("levels", [(), ((-20.0, 0.0), (-5.0, 1.0), (7.5, 0.25))])
def test_any_signals_and_actuators_are_exported_by_name(flap_rig, tmp_path, levels):
    rng, task = np.random.default_rng(0), flap_rig.task
    weight = rng.normal(size=(task.observation_size, len(levels) or 2)).astype(np.float32)
    policy = Policy(task, ((weight, weight[0]),), 1, levels)
    save_policy(tmp_path / "a.h5", policy, flap_rig)
    model = export(tmp_path / "a.h5").path
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    seen = rng.normal(size=(200, task.observation_size)).astype(np.float32)
    (commands,) = session.run(["commands"], {"observation": seen})
    np.testing.assert_allclose(commands, policy.commands(seen), atol=1e-5)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["inputs"][4:7] == ["lift[t]", "襟翼[t-5]", "plasma[t-5]"]
    assert [each["safe"] for each in facts["actuators"]] == [-5, 0]
    assert facts["levels"] == list(map(list, levels))
