"""Stable-Baselines3's and SBX's TD3 on the simulated tunnel, stock or with our settings."""

import math
import os
from collections.abc import Iterator
from itertools import count
from typing import Any

import gymnasium
import numpy as np
import sbx
import stable_baselines3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.learning.scaling import Scaling
from airfoil_rl.runtime.clock import WallClock
from airfoil_rl.runtime.learner import FEED_S
from airfoil_rl.settings import Config
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.rows import Floats, row_dtype

PEERS = {"SB3": stable_baselines3.TD3, "SBX": sbx.TD3}
STOCK_NOISE = 0.1
"""TD3's published exploration noise. Both libraries have none unless it is given."""
SB3_UPDATES_PER_S = 600
"""What SB3 manages in real time, with 64×64 networks."""


def use_one_core() -> None:
    """JAX has no thread limit, but sizes its pool by the cores that it may use."""
    torch.set_num_threads(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


class Plant(gymnasium.Env[Floats, Floats]):
    """Exactly the task of our learner. The product's own environment adds a tick of delay."""

    def __init__(self, config: Config) -> None:
        self._task, self._channels = config.task, config.channels
        self._rig = config.rig.open(config, config.seed)
        self._observe = Observer(self._task, self._channels)
        self._rest_ticks = config.loop.ticks(config.loop.rest_s)
        ticks = self._rest_ticks + config.loop.ticks(config.loop.episode_s)
        self._rows = np.zeros(ticks + 1, row_dtype(self._channels))
        q_pa = config.flow.q_pa
        self._divisors = [q_pa if each.is_tap else 1 for each in self._channels.signals]
        self._now = 0
        self._clock = WallClock(config.loop.rate_hz) if config.rig.devices else None
        self._deadline_s = 0.0
        self.observation_space = gymnasium.spaces.Box(-10, 10, (self._task.observation_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, **_: Any) -> tuple[Floats, dict[str, Any]]:
        self._now = 0
        for _tick in range(self._rest_ticks):
            self._tick(0.0)
        return self._observe(self._rows, self._now), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self._tick(float(action[0] + 1) * self._task.actuators[0].max / 2)
        (reward,) = rewards(self._rows[self._now - 1 :][:2], self._channels, self._task.reward)
        ended = self._now == len(self._rows) - 1
        return self._observe(self._rows, self._now), float(reward), False, ended, {}

    def _tick(self, volts: float) -> None:
        self._rig.write([volts])
        self._rows["command"][self._now] = volts
        self._now += 1
        if self._clock:
            # A peer that is late goes on from the present, without a burst.
            due_s = self._deadline_s + 1 / self._task.rate_hz
            self._deadline_s = max(due_s, self._clock.now_s())
            self._clock.wait(self._deadline_s)
        self._rows["signal"][self._now] = self._rig.read().values / self._divisors


def stock(peer: str, config: Config) -> Any:
    return _model(peer, Plant(config), config, STOCK_NOISE)


def with_our_settings(peer: str, config: Config) -> Any:
    """Every setting of ours for which the library has an option."""
    agent, loop = config.agent, config.loop
    network: dict[str, Any] = {"net_arch": list(agent.hidden)}
    updates_per_s = agent.updates_per_s
    if peer == "SBX":
        network["layer_norm"] = agent.layer_norm
    else:
        updates_per_s = min(updates_per_s, SB3_UPDATES_PER_S)
    discount = math.exp(-1 / loop.rate_hz / agent.horizon_s)
    plant = DummyVecEnv([lambda: Plant(config)])
    return _model(
        peer,
        VecNormalize(plant, gamma=discount, clip_obs=np.inf) if agent.standardise else plant,
        config,
        agent.exploration_noise,
        policy_kwargs=network,
        learning_rate=agent.learning_rate,
        batch_size=agent.batch_size,
        tau=agent.target_rate,
        gamma=discount,
        policy_delay=agent.policy_delay,
        target_policy_noise=agent.target_noise,
        target_noise_clip=agent.target_noise_clip,
        learning_starts=loop.ticks(agent.warm_up_s),
        train_freq=loop.ticks(FEED_S),
        gradient_steps=round(updates_per_s * FEED_S),
    )


def policies_each_second(model: Any, config: Config) -> Iterator[Policy]:
    for second in count():
        model.learn(config.loop.ticks(1), reset_num_timesteps=second == 0)
        yield _as_policy(model, config)


def _model(peer: str, plant: Any, config: Config, noise: float, **settings: Any) -> Any:
    action_noise = NormalActionNoise(np.zeros(1), np.full(1, noise))
    model = PEERS[peer]("MlpPolicy", plant, action_noise=action_noise, seed=config.seed, **settings)
    model.set_logger(Logger(None, []))
    return model


def _as_policy(model: Any, config: Config) -> Policy:
    """The peer's actor in our format, so that one scorer judges all."""
    if isinstance(model, sbx.TD3):
        dense = model.policy.actor_state.params["params"].values()
        layers = tuple((np.array(each["kernel"]), np.array(each["bias"])) for each in dense)
    else:
        parts = [each.detach().numpy().T.copy() for each in model.actor.mu.parameters()]
        layers = tuple(zip(parts[::2], parts[1::2], strict=True))
    scaling = Scaling(config.task.observation_size)
    if normaliser := model.get_vec_normalize_env():
        scaling.centre[:] = normaliser.obs_rms.mean
        scaling.gain[:] = (normaliser.obs_rms.var + normaliser.epsilon) ** -0.5
    policy = Policy(config.task, scaling.folded_into(layers))

    seen = model.replay_buffer.observations[:50, 0]
    theirs, _ = model.predict((seen - scaling.centre) * scaling.gain, deterministic=True)
    ours = policy.commands(seen) / config.task.actuators[0].max * 2 - 1
    np.testing.assert_allclose(ours, theirs, atol=0.01)
    return policy
