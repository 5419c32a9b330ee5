"""The whole config, and the rules that span its sections."""

import json
from typing import Annotated, Self

from pydantic import Field, model_validator

from airfoil_rl.config.section import Section, default_kind, key_error
from airfoil_rl.learning.offline_settings import Offline
from airfoil_rl.learning.settings import Agent, Td3Settings
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.task.flow import Flow, Wing
from airfoil_rl.task.settings import DiscreteReward, Observation, Reward, Task
from airfoil_rl.twin.settings import NeuralSettings

MAX_EPISODE_TICKS = 1_000_000
SETTLING_S = 0.5
INCIDENTAL_TO_RIG = frozenset({"calibration", "weights", "zero_max_age_s", "zero_max_drift_c"})
"""Where the rig's files lie, and how long a zero is trusted. A twin is known by its checksum."""


class Loop(Section):
    """The pace of the control loop."""

    rate_hz: float = Field(100, ge=10, le=2000)
    """Ticks per second."""
    episode_s: float = Field(5, gt=SETTLING_S)
    """Length of an episode. Metrics leave out its first 0.5 s."""
    rest_s: float = Field(1, ge=0, le=600)
    """Time with the valve shut before each episode, so that the flow separates again."""

    def ticks(self, duration_s: float) -> int:
        return round(duration_s * self.rate_hz)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if (self.episode_s + self.rest_s) * self.rate_hz > MAX_EPISODE_TICKS:
            raise key_error("episode_s", f"at most {MAX_EPISODE_TICKS:,} ticks with its rest")
        if self.ticks(self.episode_s) <= self.ticks(SETTLING_S):
            raise key_error("episode_s", f"leaves no tick after the first {SETTLING_S} s")
        return self


class Limits(Section):
    """Bounds on every command, and how long a fault may last."""

    max_volts: float = Field(5, gt=0, le=10)
    """The full command. Commands are clipped to between 0 V and this."""
    slew_volts_per_s: float | None = Field(None, gt=0)
    """Fastest change of the command. Shutting the valve ignores it."""
    full_command_s: float | None = Field(None, gt=0)
    """Longest time above 95% of the full command; the valve is then shut for as long again."""
    fault_s: float = Field(0.25, gt=0, le=5)
    """Bad readings or failed writes for this long end the run."""
    frozen_s: float | None = Field(0.4, gt=0)
    """A tap that stops dead for this long in the wind ends the run; a quiet one gets longer."""
    stall_s: float = Field(0.15, ge=0.05, le=5)
    """A control process silent for this long, beyond one tick, is killed and the valve shut."""
    speed_tolerance: float = Field(0.15, gt=0, lt=1)
    """With a pitot channel: how far the measured speed may be from `flow.speed_mps`, as a share."""


class Condition(Section):
    """One entry of `training.conditions`. What it leaves out comes from `flow`."""

    aoa_deg: float | None = Field(None, ge=-90, le=90)
    """Angle of attack."""
    speed_mps: float | None = Field(None, gt=0, le=150)
    """Free-stream speed."""

    def applied_to(self, flow: Flow) -> Flow:
        return flow.model_copy(update=self.model_dump(exclude_none=True))


class Training(Section):
    """The schedule of a training run."""

    episodes: int = Field(12, ge=1, le=100_000)
    """Exploring episodes in all."""
    test_every: int = Field(2, ge=1)
    """Exploring episodes between noise-free tests. A test always ends the run."""
    excite: bool = False
    """Whether exploring episodes play random bursts of pulses, to record logs for `identify`."""
    conditions: tuple[Condition, ...] = Field((), max_length=100)
    """Conditions to train over, in place of `flow` alone."""
    rounds: int = Field(1, ge=1)
    """How many times the run goes through the conditions; each round ends by testing them all."""

    @model_validator(mode="after")
    def _reaches_every_condition(self) -> Self:
        if self.episodes < (fewest := self.rounds * len(self.conditions)):
            raise key_error("episodes", f"should be at least {fewest}: one per condition and round")
        return self


RigSettings = Annotated[
    SimSettings | HardwareSettings | NeuralSettings,
    Field(discriminator="kind"),
    default_kind("sim"),
]


class Config(Section):
    """Everything that defines a run."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the learner, its exploration and the simulator."""
    flow: Flow = Field(default_factory=Flow)
    wing: Wing = Field(default_factory=Wing)
    observation: Observation = Field(default_factory=Observation)
    reward: Reward = Field(default_factory=DiscreteReward)
    loop: Loop = Field(default_factory=Loop)
    limits: Limits = Field(default_factory=Limits)
    training: Training = Field(default_factory=Training)
    agent: Agent = Field(default_factory=Td3Settings)
    offline: Offline = Field(default_factory=Offline)
    rig: RigSettings = Field(default_factory=SimSettings)

    @property
    def task(self) -> Task:
        return Task(
            rate_hz=self.loop.rate_hz,
            max_volts=self.limits.max_volts,
            observation=self.observation,
            reward=self.reward,
        )

    @property
    def identity(self) -> str:
        """Equal for configs of the same experiment, wherever its folder has been moved."""
        settings = self.model_dump(mode="json", exclude={"rig": set(INCIDENTAL_TO_RIG)})
        if isinstance(self.rig, HardwareSettings):
            settings["rig"]["calibrated"] = self.rig.calibration != "none"
        return json.dumps(settings, sort_keys=True)

    @property
    def reward_column(self) -> int:
        """Where the scored tap is among a reading's pressures."""
        return self.rig.tap_positions.index(self.reward.tap)

    @property
    def plugins(self) -> tuple[str, ...]:
        """Names of the lab's own code that these settings would run."""
        reward = (self.reward.name,) if self.reward.kind == "plugin" else ()
        return (*reward, *self.rig.plugins)

    @property
    def training_flows(self) -> list[Flow]:
        return [each.applied_to(self.flow) for each in self.training.conditions] or [self.flow]

    @model_validator(mode="after")
    def _fits_the_rig(self) -> Self:
        taps = self.rig.tap_positions
        for key, wanted in (
            ("observation.taps", self.observation.taps),
            ("reward.tap", (self.reward.tap,)),
        ):
            if missing := [tap for tap in wanted if tap not in taps]:
                raise key_error(key, f"the rig has no tap at x/c {missing[0]}, only {list(taps)}")
        for key, flows in (("flow", [self.flow]), ("training.conditions", self.training_flows)):
            for flow in flows:
                if problem := self.rig.flow_problem(flow):
                    raise key_error(key, problem)
        if problem := self.rig.volts_problem(self.limits.max_volts):
            raise key_error("limits.max_volts", problem)
        return self

    @model_validator(mode="after")
    def _levels_are_reachable(self) -> Self:
        if self.agent.kind == "dqn" and self.agent.levels_volts[-1] > self.limits.max_volts:
            raise key_error("agent.levels_volts", "goes beyond limits.max_volts")
        return self
