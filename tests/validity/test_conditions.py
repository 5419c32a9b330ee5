"""On hardware, a logged condition is one that somebody stated or confirmed."""

import shutil

import pytest
from support.command import airfoil_rl as command
from support.wing import served_wing

import airfoil_rl
from airfoil_rl import Operator
from airfoil_rl.config.loading import dump_config
from airfoil_rl.errors import ConfigError


def test_the_next_command_asks_before_it_logs_another_condition_than_the_last(tmp_path):
    def baseline(name, **options):
        return airfoil_rl.baseline(wing.config, "off", episodes=1, out=tmp_path / name, **options)

    asked = []
    operator = Operator(confirm=lambda flow: asked.append(flow.aoa_deg) or True)
    with served_wing({"loop.episode_s": 0.6}) as wing:
        baseline("at-14", aoa_deg=[14], operator=operator)
        with pytest.raises(ConfigError, match="left at another condition"):
            baseline("nobody-there")
        baseline("back-at-16", operator=operator)
        baseline("still-at-16", operator=operator)
    assert asked == [14, 16]
    assert not (tmp_path / "nobody-there").exists()


def test_a_runs_own_log_tells_where_it_left_the_tunnel(trained, tmp_path, monkeypatch):
    with served_wing({"loop.episode_s": 0.6}) as wing:
        config = tmp_path / "rig.yaml"
        config.write_text(dump_config(wing.config))
        run = shutil.copytree(trained.run, tmp_path / "run")
        evaluate = ["evaluate", run, "--config", config, "--episodes", 1]
        command(*evaluate, "--aoa", 14, typed="\n")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))
        refused = command(*evaluate, ok=False)
    assert "Set the tunnel to 16°" in refused.stdout
    assert airfoil_rl.replay(run)[-1].flow.aoa_deg == 14
