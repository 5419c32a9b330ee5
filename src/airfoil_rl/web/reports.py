"""What the API says about a run. A number that is not known is null."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from airfoil_rl.analysis.spectra import amplitude_spectrum, f_plus
from airfoil_rl.runtime.status import Status
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.metrics import LEAST_VALID_FRACTION, Metrics
from airfoil_rl.task.rows import Floats, Rows, Stage
from airfoil_rl.task.settings import ContinuousReward
from airfoil_rl.web.messages import Snapshot, State

NOW_S = 1.0
SPECTRUM_SEGMENT_S = 2.0
DECIMALS = 4


class Report(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Tap(Report):
    """One sensor over the last second."""

    x_over_c: float
    cp: float | None
    """The mean."""
    cp_deviation: float | None
    """The standard deviation."""
    problem: str | None
    """`silent`, `gaps` or `frozen`; null if it is healthy."""

    @classmethod
    def of(cls, x_over_c: float, column: int, rows: Rows) -> "Tap":
        pressure_pa = rows["pressure_pa"][:, column]
        was_read = np.isfinite(pressure_pa)
        cp = rows["cp"][was_read, column]
        if not len(cp):
            return cls(x_over_c=x_over_c, cp=None, cp_deviation=None, problem="silent")
        problem = None
        if (~was_read & (rows["skipped"] == 0)).any():
            problem = "gaps"
        elif len(cp) >= 10 and np.ptp(pressure_pa[was_read]) == 0:
            problem = "frozen"
        return cls(x_over_c=x_over_c, cp=cp.mean(), cp_deviation=cp.std(), problem=problem)


class LoggedNote(Report):
    time_s: float
    text: str


class RunStatus(Report):
    state: State
    """`ended`: finished or stopped on request, with the valve shut. `failed`: see `ending`."""
    ending: str
    """Why the run ended early, if it did."""
    activity: str
    """The kind of the episode in flight, `resting`, or what is being waited for."""
    simulated: bool
    realtime: bool
    """False for the simulator on its virtual clock."""
    run: str
    """The folder of the logs."""
    flow: Flow
    flow_s: float
    """Flow logged so far, without pauses."""
    left_s: float | None
    """Null if the run goes on until stopped."""
    readings_age_s: float
    """Time since the latest reading. It grows between episodes, when none are logged."""
    tick: int | None
    """Of the latest reading."""
    cp: float | None
    """The latest, at the scored tap."""
    volts: float | None
    """The latest command."""
    attached_fraction: float | None
    """Over the last second. Null with too few valid ticks, or if the readings are in doubt."""
    valid_fraction: float | None
    """Over the last second."""
    attached_without_blowing: bool
    """Whether the latest rest left the flow attached, so that attachment proves nothing."""
    command_fraction: float | None
    """Over the last second."""
    taps: list[Tap]
    missed_deadlines: int
    invalid_ticks: int
    warnings: list[str]
    notes: list[LoggedNote]
    """The latest few; the episode files have them all."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "RunStatus":
        status, config = snapshot.status, snapshot.status.config
        rows = status.recent[-config.loop.ticks(NOW_S) :]
        cp, volts, known = _scored_cp(status, rows), rows["volts"], bool(len(rows))
        valid = rows["valid"] == 1
        can_judge = known and valid.mean() >= LEAST_VALID_FRACTION and not status.flow_in_doubt
        return cls(
            state=snapshot.state,
            ending=snapshot.ending,
            activity=status.activity,
            simulated=config.rig.simulated,
            realtime=status.realtime,
            run=str(status.run_path).encode(errors="replace").decode(),
            flow=status.flow,
            flow_s=status.flow_s,
            left_s=status.left_s,
            readings_age_s=snapshot.readings_age_s,
            tick=int(rows["tick"][-1]) if known else None,
            cp=cp[-1] if known else None,
            volts=volts[-1] if known else None,
            attached_fraction=np.mean(cp[valid] > config.reward.threshold_cp)
            if can_judge
            else None,
            valid_fraction=valid.mean() if known else None,
            attached_without_blowing=status.attached_in_rest,
            command_fraction=volts.mean() / config.limits.max_volts if known else None,
            taps=[Tap.of(x, column, rows) for column, x in enumerate(config.rig.tap_positions)],
            missed_deadlines=status.missed_deadlines,
            invalid_ticks=status.invalid_ticks,
            warnings=status.warnings,
            notes=[LoggedNote(**note._asdict()) for note in snapshot.notes],
        )


class Trace(Report):
    """The last 10 s, or 2,000 ticks if that is less."""

    time_s: list[float]
    cp: list[float | None]
    """At the scored tap; null for a bad sample, and between episodes."""
    volts: list[float]


class Spectra(Report):
    """Amplitudes in the trace, without its rests."""

    f_plus: list[float]
    frequency_hz: list[float]
    cp: list[float | None]
    volts: list[float]

    @classmethod
    def of(cls, status: Status) -> "Spectra":
        rows, config = status.recent, status.config
        rows = rows[rows["stage"] == Stage.ACTIVE]
        cp, volts = (
            amplitude_spectrum(signal, config.loop.rate_hz, SPECTRUM_SEGMENT_S)
            for signal in (_scored_cp(status, rows), rows["volts"])
        )
        return cls(
            f_plus=_listed(f_plus(cp.frequency_hz, config.wing.chord_m, status.flow.speed_mps)),
            frequency_hz=_listed(cp.frequency_hz),
            cp=_listed(cp.amplitude),
            volts=_listed(volts.amplitude),
        )


class EpisodeResult(Report):
    number: int
    kind: str
    metrics: Metrics


class Live(Report):
    status: RunStatus
    scored_tap: float
    """Its x/c."""
    threshold_cp: float
    target_cp: float | None
    max_volts: float
    trace: Trace
    spectra: Spectra
    episodes: list[EpisodeResult]
    """The latest 500 of this command."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Live":
        status = snapshot.status
        rows, reward = status.recent, status.config.reward
        # Leaving out a closing row breaks the line over the unlogged time that follows it.
        drawn = (rows["valid"] == 1) & (rows["stage"] != Stage.CLOSING)
        return cls(
            status=RunStatus.of(snapshot),
            scored_tap=reward.tap,
            threshold_cp=reward.threshold_cp,
            target_cp=reward.target_cp if isinstance(reward, ContinuousReward) else None,
            max_volts=status.config.limits.max_volts,
            trace=Trace(
                time_s=_listed(rows["time_s"]),
                cp=_listed(np.where(drawn, _scored_cp(status, rows), math.nan)),
                volts=_listed(rows["volts"]),
            ),
            spectra=Spectra.of(status),
            episodes=[
                EpisodeResult(number=each.number, kind=each.kind, metrics=each.metrics)
                for each in status.episodes
            ],
        )


def _scored_cp(status: Status, rows: Rows) -> Floats:
    return rows["cp"][:, status.config.reward_column]


def _listed(values: ArrayLike) -> list[Any]:
    """NaN stays, and becomes null in JSON."""
    return list(np.asarray(values, float).round(DECIMALS).tolist())
