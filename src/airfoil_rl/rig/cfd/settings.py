"""The flow solver's settings. L is `wing.chord_m`, also for the cylinder; U is `flow.speed_mps`."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from airfoil_rl.config.section import Section, TapPositions, default_kind, key_error
from airfoil_rl.errors import ConfigError, require_extra
from airfoil_rl.rig.cfd import naca
from airfoil_rl.rig.settings import Limits, RigSection
from airfoil_rl.task.channels import VALVE, Actuator, Channels, Name, Signal
from airfoil_rl.task.flow import Flow, Wing
from airfoil_rl.task.remedies import Remedies

if TYPE_CHECKING:
    from airfoil_rl.rig.interface import Rig
    from airfoil_rl.settings import Config

MAX_STEPS_PER_TICK, MAX_DEVELOPING_STEPS = 10_000, 2_000_000
MAX_AOA_DEG = 30
FULL_JET_VOLTS = 5
SLOT_RANGE, SLOT_GAP, FLATTEST_JET_DEG = (0.03, 0.95), 0.02, 10
FORCES = (Signal(name="cd", unit="1"), Signal(name="cl", unit="1"))


class CfdCylinder(Section):
    """A cylinder in a channel, with a jet on each side. One blows while the other sucks."""

    usual_reynolds: ClassVar[float] = 100

    kind: Literal["cylinder"] = "cylinder"
    max_jet_flow: float = Field(0.06, gt=0, le=0.3)
    """Flow through each jet at a command of ±1, in U·L. A positive command blows upwards."""
    taps_deg: tuple[Annotated[int, Field(ge=0, lt=360)], ...] = Field(
        (30, 60, 120, 240, 300, 330), max_length=64
    )
    """Wall taps, by their angle from the rear over the top. Their signals are such as cp_30deg."""

    @property
    def tap_signals(self) -> list[Signal]:
        return [Signal(name=f"cp_{angle}deg", unit="1") for angle in self.taps_deg]

    def actuators(self, limits: Limits) -> tuple[Actuator, ...]:
        return (Actuator(name="jets", unit="1", min=-1, max=1),)

    @property
    def stable_step(self) -> float:
        """On the usual mesh, at the usual Reynolds number."""
        return 0.00625 * min(1, 0.06 / self.max_jet_flow)


class CfdSlot(Section):
    """A blowing slot in the upper surface, with a valve of its own."""

    name: Name = VALVE
    """The name of its valve."""
    x_over_c: float = Field(0.1, gt=0, lt=1)
    """Chord position of its middle."""
    width: float = Field(0.05, ge=0.01, le=0.1)
    """Its width along the chord, in L."""
    angle_deg: float = Field(30, gt=0, le=90)
    """The jet's angle to the chord; 0 would be straight downstream."""
    cmu: float = Field(0.2, gt=0, le=1)
    """The jet's momentum coefficient Cμ at 5 V. Its speed is proportional to the command."""

    @property
    def edges(self) -> tuple[float, float]:
        return self.x_over_c - self.width / 2, self.x_over_c + self.width / 2

    @property
    def peak_speed(self) -> float:
        """Of a parabolic jet with that Cμ. The mean square of a unit parabola is 8/15."""
        surface = naca.surface_angle(self.x_over_c)
        opening = self.width / math.cos(surface) * math.sin(math.radians(self.angle_deg) - surface)
        return math.sqrt(self.cmu / (2 * 8 / 15 * opening))

    @model_validator(mode="after")
    def _blows_out_of_the_wing(self) -> Self:
        (front, rear), (first, last) = self.edges, SLOT_RANGE
        if front < first or rear > last:
            raise key_error("x_over_c", f"the whole slot must lie from x/c {first} to {last}")
        flattest_deg = math.ceil(math.degrees(naca.surface_angle(front)) + FLATTEST_JET_DEG)
        if self.angle_deg < flattest_deg:
            raise key_error("angle_deg", f"should be at least {flattest_deg} to clear the surface")
        return self


class CfdWing(Section):
    """A NACA0012 at `flow.aoa_deg` in a free stream."""

    usual_reynolds: ClassVar[float] = 1000

    kind: Literal["wing"] = "wing"
    slots: tuple[CfdSlot, ...] = Field(
        default_factory=lambda: (CfdSlot(),), min_length=1, max_length=8
    )
    """The blowing slots."""
    taps: TapPositions = (0.2, 0.3, 0.4, 0.5, 0.8, 0.9)
    """Chord positions (x/c) of the taps on the upper surface."""
    lower_taps: TapPositions = ()
    """The same for the lower surface."""

    @property
    def tap_signals(self) -> list[Signal]:
        return [*map(Signal.tap, self.taps), *(Signal.tap(x, "lower") for x in self.lower_taps)]

    def actuators(self, limits: Limits) -> tuple[Actuator, ...]:
        return tuple(limits.valve(slot.name) for slot in self.slots)

    @property
    def stable_step(self) -> float:
        """On the usual mesh, at the usual Reynolds number."""
        fastest = max(slot.peak_speed * max(1, 0.05 / slot.width) ** 0.5 for slot in self.slots)
        return 0.0025 * min(1, 3.3 / fastest)

    @model_validator(mode="after")
    def _slots_lie_apart(self) -> Self:
        for (_, rear), (front, _) in pairwise(sorted(slot.edges for slot in self.slots)):
            if round(front - rear, 9) < SLOT_GAP:
                raise key_error("slots", f"leave at least {SLOT_GAP} of the chord between two")
        return self


class CfdProbe(Section):
    """A point in the flow whose Cp is a signal."""

    name: Name
    """The signal's name."""
    x: float = Field(ge=-20, le=20)
    """Distance downstream of the cylinder's centre or the wing's leading edge, in L."""
    y: float = Field(ge=-20, le=20)
    """Distance above that point, in L."""


class Stepping(NamedTuple):
    per_tick: int
    time_step: float
    """In L/U."""


class CfdSettings(RigSection):
    """Two-dimensional Navier–Stokes flow past a body. L is `wing.chord_m`, U `flow.speed_mps`."""

    kind: Literal["cfd"] = "cfd"
    """Selects the flow solver."""
    body: Annotated[CfdWing | CfdCylinder, Field(discriminator="kind"), default_kind("wing")] = (
        Field(default_factory=CfdWing)
    )
    reynolds: float | None = Field(None, ge=10, le=5000)
    """U·L over the viscosity. By default 1000 for the wing and 100 for the cylinder."""
    probes: tuple[CfdProbe, ...] = Field((), max_length=126)
    """Points in the flow whose Cp is measured, besides the body's taps."""
    jet_lag: float = Field(0.1, ge=0.01, le=100)
    """Time constant with which a jet follows its command, in L/U."""
    carry_over: bool = True
    """Whether an exploring episode goes on from the last episode's flow. Tests never do."""
    refinement: float = Field(1, ge=0.5, le=3)
    """How many times smaller than usual the mesh's triangles are."""
    time_step: float | None = Field(None, ge=1e-5, le=0.1)
    """The solver's longest step, in L/U. By default it suits the mesh, `reynolds` and jets."""
    developing_time: float = Field(80, ge=5, le=2000)
    """How long the unblown flow runs from rest before it counts as developed, in L/U."""

    @property
    def reynolds_number(self) -> float:
        return self.reynolds or self.body.usual_reynolds

    @property
    def longest_step(self) -> float:
        viscous_share = min(1, self.body.usual_reynolds / self.reynolds_number) ** 0.5
        mesh_share = 1 / max(1, self.refinement) ** 2
        return self.time_step or self.body.stable_step * viscous_share * mesh_share

    def stepping(self, wing: Wing, flow: Flow, rate_hz: float) -> Stepping:
        """Whole steps that fill a tick. Raises ConfigError if there would be too many."""
        tick = flow.speed_mps / (wing.chord_m * rate_hz)
        steps = max(1, math.ceil(round(tick / self.longest_step, 9)))
        if steps > MAX_STEPS_PER_TICK:
            raise ConfigError(
                f"A tick at {flow} would take {steps:,} solver steps, and the limit is "
                f"{MAX_STEPS_PER_TICK:,}; raise loop.rate_hz or rig.time_step"
            )
        if (developing := self.developing_time * steps / tick) > MAX_DEVELOPING_STEPS:
            fix = "lower loop.rate_hz" if steps == 1 else "raise rig.time_step"
            raise ConfigError(
                f"Developing the flow at {flow} would take {developing:,.0f} solver steps, and "
                f"the limit is {MAX_DEVELOPING_STEPS:,}; {fix}, or lower rig.developing_time"
            )
        return Stepping(steps, round(tick / steps, 12))

    def channels(self, limits: Limits) -> Channels:
        probes = (Signal(name=probe.name, unit="1") for probe in self.probes)
        return Channels(
            signals=(*FORCES, *self.body.tap_signals, *probes),
            actuators=self.body.actuators(limits),
        )

    def open(self, config: "Config", seed: int) -> "Rig":
        require_extra("cfd", "ngsolve")
        from airfoil_rl.rig.cfd.rig import CfdRig

        return CfdRig(self, config, seed)

    @property
    def remedies(self) -> Remedies:
        remedy = "Check flow.aoa_deg, rig.reynolds and the settings in rig.body."
        return Remedies._make(remedy for _ in Remedies._fields)

    def flow_problem(self, flow: Flow) -> str | None:
        if self.body.kind == "cylinder" and flow.aoa_deg:
            return "the cylinder has no angle of attack; set aoa_deg to 0"
        if not 0 <= flow.aoa_deg <= MAX_AOA_DEG:
            return f"the flow solver's mesh covers 0–{MAX_AOA_DEG}°, not {flow.aoa_deg:g}°"
        return None

    def limits_problem(self, limits: Limits) -> tuple[str, str] | None:
        if self.body.kind == "wing" and limits.max_volts > FULL_JET_VOLTS:
            return "limits.max_volts", f"a slot reaches its `cmu` at {FULL_JET_VOLTS} V; raise that"
        return None
