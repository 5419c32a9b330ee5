"""What a controller sees and what it is paid for."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from airfoil_rl.config.section import ChordPosition, Section, TapPositions, default_kind


class Observation(Section):
    """What the policy sees."""

    taps: TapPositions = (0.4, 0.9)
    """Chord positions (x/c) of the taps that it reads."""
    history_steps: int = Field(5, ge=1, le=200)
    """How many steps it sees, the present one included."""
    past_commands: bool = True
    """Whether it also sees its own last `history_steps` commands."""
    step_s: float = Field(0.01, gt=0, le=1)
    """Time between steps, and between decisions; rounded to whole ticks, at least one."""


class RewardBase(Section):
    tap: ChordPosition = 0.9
    """Chord position (x/c) of the tap that is scored."""
    threshold_cp: float = Field(-0.30, ge=-10, le=1)
    """The flow counts as attached while Cp at that tap is above this."""
    air_penalty: float = Field(0.010, ge=0, le=100)
    """The paper's Ca: the cost of one volt of command for one tick."""
    air_exponent: float = Field(1, gt=0, le=4)
    """The power to which the command, in volts, is raised in that cost."""


class DiscreteReward(RewardBase):
    """One while the flow is attached, less the cost of air."""

    kind: Literal["discrete"] = "discrete"


class ContinuousReward(RewardBase):
    """Minus the distance from a target Cp, less the cost of air."""

    kind: Literal["continuous"] = "continuous"
    target_cp: float = Field(-0.20, ge=-10, le=1)
    """The Cp to hold at the scored tap."""
    air_penalty: float = Field(0.001, ge=0, le=100)
    """The cost of one volt of command for one tick."""


class PluginReward(RewardBase):
    """What a lab's own function gives, less the cost of air."""

    kind: Literal["plugin"] = "plugin"
    name: str = Field(pattern=r"^[\w.-]+$", max_length=200)
    """The function's entry point, in the group `airfoil_rl.rewards`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the function."""
    air_penalty: float = Field(0, ge=0, le=100)
    """The cost of one volt of command for one tick."""


Reward = Annotated[
    DiscreteReward | ContinuousReward | PluginReward,
    Field(discriminator="kind"),
    default_kind("discrete"),
]


class Task(Section):
    """The part of a config that a policy is trained for, and carries with it."""

    rate_hz: float = Field(gt=0)
    max_volts: float = Field(gt=0)
    observation: Observation
    reward: Reward

    @property
    def step_ticks(self) -> int:
        return max(1, round(self.observation.step_s * self.rate_hz))

    @property
    def history_ticks(self) -> int:
        """How far an observation reaches back from its own tick."""
        return self.observation.history_steps * self.step_ticks

    @property
    def observation_size(self) -> int:
        seen = self.observation
        return seen.history_steps * (len(seen.taps) + seen.past_commands)
