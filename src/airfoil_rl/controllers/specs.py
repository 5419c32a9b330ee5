"""Baselines as an operator types them: `KIND` or `KIND:KEY=VALUE,KEY=VALUE`."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from airfoil_rl.config.section import Section, suggest
from airfoil_rl.config.validation import validated
from airfoil_rl.config.yaml_text import parse_yaml
from airfoil_rl.errors import ConfigError

MAX_SPEC_CHARACTERS = 4096
MAX_BUDGET_S = 36_000
DEFAULT_BASELINES = ("off", "steady", "map")

Volts = Annotated[float, Field(gt=0, le=10)]
Cp = Annotated[float, Field(ge=-10, le=1)]
FrequencyHz = Annotated[float, Field(ge=0.01, le=1000)]
Duty = Annotated[float, Field(gt=0, lt=1)]


class OffSpec(Section):
    """The valve stays shut."""


class SteadySpec(Section):
    """One constant command."""

    volts: float | None = Field(None, ge=0, le=10)
    """The command; the full one if left out."""


class PulsedSpec(Section):
    """A square wave, rounded to whole ticks."""

    frequency_hz: FrequencyHz
    """Pulses per second, up to half the loop's rate."""
    duty: Duty = 0.5
    """Share of each period spent in the pulse."""
    volts: Volts | None = None
    """The command during a pulse; the full one if left out."""
    low_volts: float = Field(0, ge=0, le=10)
    """The command between pulses."""


class PiSpec(Section):
    """Proportional–integral control of Cp at the reward's tap."""

    kp: float | None = Field(None, ge=0, le=1e4)
    """Volts per unit of Cp below the target. Required unless tuned."""
    ki: float | None = Field(None, ge=0, le=1e6)
    """Volts per second per unit of Cp below the target. Required unless tuned."""
    target_cp: Cp | None = None
    """The Cp to hold; by default the reward's target, or else 0.1 above its threshold."""


class ThresholdSpec(Section):
    """A pulse whenever Cp at the reward's tap is below a trigger."""

    trigger_cp: Cp | None = None
    """The trigger; by default the reward's target, or else 0.1 above its threshold."""
    pulse_s: float = Field(0.02, gt=0, le=10)
    """Length of a pulse, rounded to whole ticks, at least one."""
    gap_s: float = Field(0.02, ge=0, le=10)
    """Shortest time between two pulses, rounded to whole ticks."""
    volts: Volts | None = None
    """The command during a pulse; the full one if left out."""


class WaveformSpec(Section):
    """Logged commands, replayed open loop."""

    source: str = Field(min_length=1)
    """An episode file, or a run for the last episode of its best policy."""


class MapSpec(Section):
    """Every pulse train of a frequency × duty grid, in random order."""

    repeats: int = Field(1, ge=1, le=20)
    """Passes through the grid, each in a new order."""
    reference_every: int = Field(8, ge=1, le=1000)
    """Pulse trains between two episodes with the valve shut."""


class AutomatonSpec(Section):
    """A learning automaton that picks among the map's pulse trains."""

    scheme: Literal["reward-inaction", "reward-penalty"] = "reward-penalty"
    """Whether a penalty changes nothing, or lowers the probability of the option tried."""
    budget_s: float | None = Field(None, gt=0, le=MAX_BUDGET_S)
    """Most tunnel time for its trials, rests included; by default a third of the map's."""
    trial_s: float = Field(1, gt=0.5, le=60)
    """Length of one trial, whose first 0.5 s is not scored."""
    skip_dearer: bool = True
    """Whether to pass over trains whose command alone keeps them from beating the favourite."""


Spec = (
    OffSpec
    | SteadySpec
    | PulsedSpec
    | PiSpec
    | ThresholdSpec
    | WaveformSpec
    | MapSpec
    | AutomatonSpec
)
KINDS: dict[str, type[Spec]] = {
    "off": OffSpec,
    "steady": SteadySpec,
    "pulsed": PulsedSpec,
    "pi": PiSpec,
    "threshold": ThresholdSpec,
    "waveform": WaveformSpec,
    "map": MapSpec,
    "automaton": AutomatonSpec,
}


def is_baseline_spec(text: str) -> bool:
    """Whether the text names a baseline rather than a path; `./off` is the folder called off."""
    is_misspelt = re.match(r"\s*[A-Za-z]{2,}\s*:.*=", text) and not os.path.lexists(text)
    return _split(text)[0] in KINDS or bool(is_misspelt)


def spec_text(described: Mapping[str, Any]) -> str:
    """The spec that gives a controller with this description."""
    if described["kind"] == "waveform":
        return f"waveform:{described['source']}"
    pairs = [
        f"{name}={value:g}"
        for name, value in described.items()
        if name != "kind" and (name, value) != ("low_volts", 0)
    ]
    return f"{described['kind']}:{','.join(pairs)}".removesuffix(":")


def parse_spec(text: str) -> Spec:
    if len(text) > MAX_SPEC_CHARACTERS:
        raise ConfigError(f"A baseline has at most {MAX_SPEC_CHARACTERS} characters: {text:.40}…")
    kind, parameters = _split(text)
    if kind not in KINDS:
        raise ConfigError(
            f"{text}: a baseline is one of {', '.join(KINDS)}; {suggest(kind, KINDS)}"
        )
    if kind == "waveform":
        if not parameters:
            raise ConfigError(f"{text}: say what to replay, as waveform:RUN_OR_EPISODE")
        return WaveformSpec(source=parameters)
    values = {}
    for pair in filter(str.strip, parameters.split(",")):
        key, _, value = (part.strip() for part in pair.partition("="))
        if key in values:
            raise ConfigError(f"{text}: {key} is given twice")
        # An empty value must not stand for the default, which may be the full command.
        values[key] = parse_yaml(value, f"{text}: {key}").data
        if not key or values[key] is None:
            raise ConfigError(f"{text}: '{pair.strip()}' should be KEY=VALUE, such as volts=2.5")
    return validated(KINDS[kind], values, {(): text})


def _split(text: str) -> tuple[str, str]:
    kind, _, parameters = text.partition(":")
    return kind.strip().lower(), parameters.strip()
