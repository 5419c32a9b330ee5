"""How a policy is learned. Spans are in seconds of flow, so they hold at any loop rate."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, field_validator

from airfoil_rl.config.section import Section, default_kind

LayerWidth = Annotated[int, Field(ge=1, le=2048)]


class AgentBase(Section):
    """What every learner shares: its networks, its replay buffer and its pace."""

    hidden: tuple[LayerWidth, ...] = Field((64, 64), min_length=1, max_length=8)
    """Widths of the hidden layers of each network."""
    batch_size: int = Field(128, ge=1, le=8192)
    """Transitions in each update."""
    learning_rate: float = Field(2e-3, gt=0, le=1)
    """Adam's step size at the start of a run."""
    weight_decay: float = Field(0, ge=0, le=1)
    """Share of each weight lost per update, over the step size (as in AdamW)."""
    target_rate: float = Field(0.04, gt=0, le=1)
    """How far the target networks move towards the learned ones at a time (τ)."""
    horizon_s: float = Field(0.1, gt=0, le=100)
    """How far ahead rewards count: the discount per step is exp(−step / horizon)."""
    return_span_s: float = Field(0.01, ge=0, le=1)
    """Span of logged rewards summed before a value network takes over; at least one step."""
    updates_per_s: float = Field(800, gt=0, le=100_000)
    """Updates earned by each second of exploring flow, at the start of a run."""
    annealing_s: float | None = Field(12, gt=0)
    """Exploring flow after which step size and update rate are halved; they end at a tenth."""
    averaging: float = Field(0.05, ge=0, le=1)
    """The policy is the actor averaged over about this share of the updates so far."""
    buffer_s: float = Field(600, ge=1, le=100_000)
    """How much of the latest exploring flow is kept to learn from."""
    warm_up_s: float = Field(0.5, ge=0, le=3600)
    """Exploring flow gathered before the first update."""
    random_start_s: float = Field(2, ge=0, le=3600)
    """Exploring flow at the start of a run in which the valve opens and shuts at random."""
    zero_error_cp: float = Field(0, ge=0, le=1)
    """Deviation of random zero errors added to unscored taps in learning, to inure the policy."""
    standardise: bool = True
    """Whether observations and rewards are centred and scaled by what the buffer holds."""
    compile: bool = False
    """Whether to use `torch.compile`: faster updates, for a slower start and a C++ compiler."""


class Td3Settings(AgentBase):
    """Twin-delayed deep deterministic policy gradient, for a proportional valve."""

    kind: Literal["td3"] = "td3"
    layer_norm: bool = True
    """Whether the critics normalise their hidden layers, which keeps their guesses bounded."""
    policy_delay: int = Field(2, ge=1, le=100)
    """Critic updates for each update of the actor and the targets."""
    target_noise: float = Field(0.1, ge=0, le=2)
    """Deviation of the noise that smooths the target action, in half-ranges of the command."""
    target_noise_clip: float = Field(0.5, ge=0, le=2)
    """Bound on that noise."""
    exploration_noise: float = Field(0.3, ge=0, le=2)
    """Deviation of the noise on exploring commands, in half-ranges of the command."""
    saturation_penalty: float = Field(1e-4, ge=0, le=10)
    """Cost of the actor's squared output before tanh, which keeps it from sticking at a limit."""


class DqnSettings(AgentBase):
    """Deep Q-learning, for an on/off solenoid valve or one with a few levels."""

    kind: Literal["dqn"] = "dqn"
    levels_volts: tuple[Annotated[float, Field(ge=0)], ...] = Field((0, 5), max_length=16)
    """The commands to choose among, rising from 0 V."""
    random_chance: float = Field(0.1, ge=0, le=1)
    """Share of exploring decisions that pick a level at random (ε)."""

    @field_validator("levels_volts")
    @classmethod
    def _rising(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        if len(levels) < 2 or levels[0] or any(b - a < 0.2 for a, b in pairwise(levels)):
            raise ValueError(
                "should be two or more levels that rise from 0 in steps of 0.2 V or more"
            )
        return levels


Agent = Annotated[Td3Settings | DqnSettings, Field(discriminator="kind"), default_kind("td3")]
