"""Learning while the flow runs: the buffer, the pace of updates, and what a resumed run needs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import AirfoilError, ConfigError
from airfoil_rl.learning.buffer import ReplayBuffer
from airfoil_rl.learning.experience import Experience
from airfoil_rl.learning.scaling import Scaling
from airfoil_rl.learning.td3 import Td3
from airfoil_rl.storage.files import new_hdf5, open_hdf5
from airfoil_rl.task.rows import Floats, Rows

BURST_UPDATES = 20
LONGEST_DEBT_S = 2
"""A learner that is further behind the flow than this gives up the older updates."""
CRITIC_HEAD_START_UPDATES = 1500
"""For how long an inherited actor is left alone, while fresh critics learn what it is worth."""


class OnlineLearner:
    """Implements `runtime.learner.Learner`.

    `start_from` is an actor to go on from. `state` is a file that `save` wrote; `remember` then
    restores the buffer.
    """

    def __init__(
        self, config: Config, *, start_from: Policy | None = None, state: Path | None = None
    ) -> None:
        torch.set_num_threads(1)
        self._task, self._settings = config.task, config.agent
        self._step_s = self._task.step_ticks / self._task.rate_hz
        size = self._task.observation_size
        self._rng = np.random.default_rng(config.seed)
        self._experience = Experience(self._task, self._settings, config.rig.tap_positions)
        self.agent = Td3(size, 1, self._settings, self._rng)
        self.buffer = ReplayBuffer(self._steps(self._settings.buffer_s), size, 1)
        self.scaling = Scaling(size)
        self.updates = 0
        self._inherited_updates = 0
        self._actor_waits_until = 0
        self._owed_updates = 0.0
        if state is not None:
            self._load(state)
        elif start_from is not None:
            self._inherit(start_from)

    def feed(self, rows: Rows) -> None:
        new = self._experience.transitions(rows)
        self.buffer.add(new)
        earned_s = len(new.reward) * self._step_s
        self._owed_updates = min(
            self._owed_updates + earned_s * self._settings.updates_per_s,
            max(LONGEST_DEBT_S * self._settings.updates_per_s, self.agent.cycle_updates),
        )

    def remember(self, rows: Rows, rig_taps: Sequence[float]) -> None:
        """Put one logged episode into the buffer, without earning updates."""
        self.buffer.add(Experience(self._task, self._settings, rig_taps).transitions(rows))

    def work(self) -> bool:
        warm_up_steps = self._steps(min(self._settings.warm_up_s, self._settings.buffer_s))
        if self._owed_updates < self.agent.cycle_updates or len(self.buffer) < warm_up_steps:
            return False
        before = self.updates
        self.update(int(min(self._owed_updates, BURST_UPDATES)))
        self._owed_updates -= self.updates - before
        return True

    def update(self, count: int) -> None:
        """Make about `count` updates, in whole cycles, whether or not the flow has earned them."""
        agent, settings = self.agent, self._settings
        if self.updates == 0 and settings.standardise:
            self._fit_scaling()
        actor_learns = self.updates >= self._actor_waits_until
        agent.actor.optimiser.rate.fill_(settings.learning_rate * actor_learns)
        for _ in range(max(1, count // agent.cycle_updates)):
            batches = self.buffer.sample(agent.cycle_updates * settings.batch_size, self._rng)
            agent.learn(self.scaling(batches))
            self.updates += agent.cycle_updates
        if not all(np.isfinite(net.state()["weights"]).all() for net in agent.networks.values()):
            raise AirfoilError(
                f"Learning diverged: weights are not finite after {self.updates} updates. "
                "Try a lower agent.learning_rate."
            )

    def policy(self) -> Policy:
        layers = self.scaling.folded_into(self.agent.actor.layers())
        return Policy(self._task, layers, version=self._inherited_updates + self.updates)

    def save(self, path: Path) -> None:
        with new_hdf5(path, "learner") as file:
            for name, array in self._arrays().items():
                file[name] = array
            file.attrs["updates"] = self.updates
            file.attrs["inherited_updates"] = self._inherited_updates
            file.attrs["actor_waits_until"] = self._actor_waits_until
            file.attrs["owed_updates"] = self._owed_updates
            file.attrs["random_state"] = json.dumps(self._rng.bit_generator.state)

    def _load(self, path: Path) -> None:
        with open_hdf5(path, "learner") as file:
            for name, array in self._arrays().items():
                if file[name].shape != array.shape:
                    raise ConfigError(f"{path} holds networks of other sizes than the config's")
                array[:] = file[name][:]
            self.updates = int(file.attrs["updates"])
            self._inherited_updates = int(file.attrs["inherited_updates"])
            self._actor_waits_until = int(file.attrs["actor_waits_until"])
            self._owed_updates = float(file.attrs["owed_updates"])
            self._rng.bit_generator.state = json.loads(file.attrs["random_state"])

    def _arrays(self) -> dict[str, Floats]:
        parts = {"scaling": self.scaling.state()}
        parts |= {name: network.state() for name, network in self.agent.networks.items()}
        return {f"{part}/{name}": parts[part][name] for part in parts for name in parts[part]}

    def _inherit(self, policy: Policy) -> None:
        theirs, ours = (
            [len(each.layers[0][0]), *(len(bias) for _, bias in each.layers)]
            for each in (policy, self.policy())
        )
        if theirs != ours:
            raise ConfigError(
                f"The policy to start from has layers of sizes {theirs}, "
                f"but `observation` and `agent` in this config give {ours}"
            )
        self.agent.actor.set_layers(policy.layers)
        self._inherited_updates = policy.version
        self._actor_waits_until = CRITIC_HEAD_START_UPDATES

    def _fit_scaling(self) -> None:
        self.scaling.fit(self.buffer.contents())
        if self._actor_waits_until:
            self.agent.actor.set_layers(self.scaling.taken_out_of(self.agent.actor.layers()))

    def _steps(self, span_s: float) -> int:
        return max(1, round(span_s / self._step_s))
