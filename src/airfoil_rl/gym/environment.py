"""The rig as a Gymnasium environment, behind the loop's own limits, log and fail-safe."""

import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from airfoil_rl.config.loading import ConfigSource, Overrides, load_config
from airfoil_rl.config.validation import validated
from airfoil_rl.errors import AirfoilError, require_within
from airfoil_rl.gym.stepped_runner import SteppedRunner
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Condition
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.reward_plugin import enable_plugin
from airfoil_rl.task.rows import LARGEST_SIGNAL, Floats, Rows

CP_BOUND = 100
LONGEST_PATIENCE_S = 1


class AirfoilEnv(gymnasium.Env[Floats, Floats]):
    """An action has a number per actuator, from −1 (its `min`) to 1 (its `max`).

    Observations are unscaled signals and commands. The loop waits for nobody, so an action takes
    effect at the tick after the one that it answers, on either clock. On the wall clock every
    actuator goes to its safe value once an action is `patience_s` overdue.
    Episodes are logged to the new run `out`; the rig opens at the first `reset`. On hardware,
    `confirm(flow)` asks for the tunnel to be set whenever it was left at another condition.
    """

    def __init__(
        self,
        config: ConfigSource = "aoa16.yaml",
        out: Path | str | None = None,
        *,
        overrides: Overrides = (),
        realtime: bool = False,
        patience_s: float = 0.1,
        confirm: Callable[[Flow], bool] | None = None,
        render_mode: None = None,
    ) -> None:
        require_within("patience_s", patience_s, 0, LONGEST_PATIENCE_S)
        self.config = load_config(config, overrides)
        enable_plugin(self.config)
        self._task = task = self.config.task
        self._channels = self.config.channels
        self._observe = Observer(task, self._channels)

        ranges = [(each.min, each.max) for each in task.actuators]
        self._min, self._max = np.array(ranges, float).T
        sizes = [CP_BOUND if each.is_tap else LARGEST_SIGNAL for each in task.signals]
        steps = task.observation.history_steps
        bounds = [(-size, size) for size in sizes] * steps
        bounds += ranges * steps * task.observation.past_commands
        self._low, self._high = np.array(bounds, np.float32).T
        self.observation_space = gymnasium.spaces.Box(self._low, self._high)
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(ranges),), np.float32)

        self._operator = Operator(confirm=confirm)
        self._runner = SteppedRunner(self.config, out, realtime, patience_s, self._operator)
        # Also runs when the interpreter exits.
        weakref.finalize(self, self._runner.abandon)

    @property
    def run_path(self) -> Path | None:
        """Where the episodes are logged; without `out`, known after the first `reset`."""
        return self._runner.run_path

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Rest with every actuator safe. `options` may give `aoa_deg` and `speed_mps`."""
        super().reset(seed=seed)
        rows = self._runner.begin(self._flow_for(options or {}), seed)
        return self._observation(rows), {"simulated": self.config.rig.simulated}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """Episodes are truncated, never terminated. The last step's info has the `metrics`."""
        rows, late_ticks, episode = self._runner.act(self._commands(action))
        step_rows = rows[-self._task.step_ticks - 1 :]
        # With the row before, for a plug-in that looks at the previous command.
        earned = rewards(rows[-len(step_rows) - 1 :], self._channels, self._task.reward)
        names, applied = (each.name for each in self._task.actuators), rows["command"][-1].tolist()
        info: dict[str, Any] = {
            "commands": dict(zip(names, applied, strict=True)),
            "late_ticks": late_ticks,
            "valid": bool(step_rows["valid"].all()),
        }
        if self._channels.is_one_valve:
            info["volts"] = applied[0]
        if episode:
            info["metrics"] = episode.metrics.figures()
        reward = float(np.nan_to_num(earned[-self._task.step_ticks :]).mean())
        return self._observation(rows), reward, False, episode is not None, info

    def close(self) -> None:
        self._runner.close()

    def _flow_for(self, options: dict[str, Any]) -> Flow:
        flow = validated(Condition, options, {(): "reset's options"}).applied_to(self.config.flow)
        self._operator.check_can_set(self.config, [flow])
        return flow

    def _commands(self, action: Floats) -> list[float]:
        try:
            values = np.asarray(action, float).reshape(self._min.shape)
        except (TypeError, ValueError):
            values = np.array([np.nan])
        if not np.isfinite(values).all():
            error = AirfoilError(
                f"An action is one finite number per actuator ({len(self._min)} here), "
                f"not {action!r:.80}"
            )
            self._runner.close(error)
            raise error
        return list((self._min + (values + 1) * (self._max - self._min) / 2).tolist())

    def _observation(self, rows: Rows) -> Floats:
        """As a policy's, but its commands end with the newest, which is already on its way."""
        ahead = rows.copy()
        ahead["command"] = np.roll(rows["command"], -self._task.step_ticks, axis=0)
        observation = np.nan_to_num(self._observe(ahead, len(ahead) - 1))
        return np.asarray(observation.clip(self._low, self._high))
