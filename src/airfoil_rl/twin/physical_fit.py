"""Fits the simulated tunnel's own parameters to logs, by the error of its free run."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.signal import lfilter

from airfoil_rl.rig.sim.settings import SimSettings, SimSurface, SimValve
from airfoil_rl.task.flow import Flow, Wing, cmu_per_mps2
from airfoil_rl.twin.records import Array, Logs, Record
from airfoil_rl.twin.response import Response

GUESSES = 200
GUESS_SPREAD = 0.17
# Survivors of the round before, their evaluations, the step's coarseness, seconds of logs.
ROUNDS = ((6, 8, 4, 25), (2, 12, 3, math.inf), (1, 10, 1, math.inf))
SLOPE_COARSENESS = 4
PRIOR_WEIGHT = 0.01
"""Moving a parameter over its whole range costs as much as this error, in deviations of Cp."""
SURFACE_PRIOR_WEIGHT = 0.003
SLOW_CHORDS = 3
SLOW_DISCOUNT = 0.75
"""Slower errors count for this much less: they are mostly gusts, which the fit must not chase."""


class Parameter(NamedTuple):
    section: str
    key: str
    low: float
    high: float
    usual: float

    # A range that starts above zero is searched on a logarithmic scale.
    def value(self, share: float) -> float:
        if self.low > 0:
            return self.low * math.pow(self.high / self.low, share)
        return self.low + share * (self.high - self.low)

    @property
    def usual_share(self) -> float:
        if self.low > 0:
            return math.log(self.usual / self.low, self.high / self.low)
        return (self.usual - self.low) / (self.high - self.low)


# Volts are shares of the full command here, and the stall angle counts from the logs' own.
PARAMETERS = (
    Parameter("valve", "full_volts", 0.5, 1, 0.98),
    Parameter("valve", "dead_band_volts", 0, 0.75, 0.2),
    Parameter("valve", "hysteresis_volts", 0, 0.2, 0.04),
    Parameter("valve", "lag_s", 0.0005, 0.1, 0.004),
    Parameter("stall", "angle_deg", -8, 2, -2.5),
    Parameter("stall", "hysteresis_deg", 0, 3, 0.5),
    Parameter("stall", "width_deg", 0.05, 2, 0.3),
    Parameter("stall", "separate_chords", 0.5, 60, 6),
    Parameter("stall", "reattach_chords", 0.2, 30, 2),
    Parameter("blowing", "steady_deg_per_cmu", 0, 300, 70),
    Parameter("blowing", "steady_lag_chords", 0.03, 20, 0.4),
    Parameter("blowing", "pulsed_deg", 0, 30, 10),
    Parameter("blowing", "pulsed_half_cmu", 0.0005, 0.2, 0.012),
    Parameter("blowing", "best_f_plus", 0.08, 2, 0.45),
    Parameter("blowing", "quality", 0.55, 6, 1.2),
    Parameter("blowing", "memory_chords", 0.3, 30, 3),
    Parameter("surface", "convection", 0.2, 5, 1),
    Parameter("sensors", "delay_s", 0, 0.06, 0.005),
    Parameter("sensors", "lag_s", 0.0005, 0.1, 0.005),
)
USUAL = np.array([parameter.usual_share for parameter in PARAMETERS])


def fit_physical(logs: Logs, seed: int) -> SimSettings:
    """The mean dynamics and pressures; `physical_noise` adds the rest.

    Many guesses are tried on coarse steps, and ever fewer are refined on ever finer ones.
    """
    rng = np.random.default_rng(seed)
    guesses = (USUAL + rng.normal(0, GUESS_SPREAD, (GUESSES, len(USUAL)))).clip(0.01, 0.99)
    problem = _Problem(logs, *ROUNDS[0][2:])
    ranked = [USUAL, *sorted(guesses, key=lambda shares: np.sum(problem.errors(shares) ** 2))]
    for survivors, evaluations, coarseness, length_s in ROUNDS:
        problem = _Problem(logs, coarseness, length_s)
        # Slopes cost a run for each parameter, and rough ones lead to the same place.
        slopes = partial(approx_fprime, f=_Problem(logs, SLOPE_COARSENESS, length_s).errors)
        fits = [
            least_squares(
                problem.errors, start, slopes, bounds=(0, 1), ftol=1e-3, max_nfev=evaluations
            )
            for start in ranked[:survivors]
        ]
        ranked = [fit.x for fit in sorted(fits, key=lambda fit: fit.cost)]
    return problem.settings_with_surface(ranked[0])


def free_run(settings: SimSettings, logs: Logs, record: Record) -> Array:
    """Cp at every tap, from the commands alone and without noise."""
    separation = Response(record, logs.wing, logs.task.rate_hz).separation(settings, logs.taps)
    weights = _surface_weights(separation, record.flow)
    return np.asarray(np.einsum("ntk,tk->nt", weights, surface_at(settings.surface, logs.taps)))


def surface_at(surface: SimSurface, taps: Sequence[float]) -> Array:
    """For each tap, Cp at 0°, at 15° and in stall."""
    lists = (surface.cp_at_0_deg, surface.cp_at_15_deg, surface.cp_stalled)
    return np.column_stack([np.interp(taps, surface.stations, cp) for cp in lists])


def changed(settings: SimSettings, changes: dict[str, dict[str, Any]]) -> SimSettings:
    """A copy with new values in its sections, unchecked."""
    sections = {name: getattr(settings, name).model_copy(update=changes[name]) for name in changes}
    return settings.model_copy(update=sections)


def _surface_weights(separation: Array, flow: Flow) -> Array:
    attached, share_of_15_deg = 1 - separation, flow.aoa_deg / 15
    return np.stack((attached * (1 - share_of_15_deg), attached * share_of_15_deg, separation), -1)


class _Problem:
    """Pressure is linear in the surface's values, so each trial solves for them outright."""

    def __init__(self, logs: Logs, coarseness: int, length_s: float) -> None:
        self._logs = logs
        records = [_opening(record, logs, length_s) for record in logs.records]
        self._responses = [Response(r, logs.wing, logs.task.rate_hz, coarseness) for r in records]
        self._cp = np.concatenate([record.cp[record.fitted] for record in records])
        self._scale = self._cp.std(axis=0).clip(0.05) * math.sqrt(len(self._cp))
        self._usual_surface = surface_at(SimSurface(), logs.taps)
        # Pressures show only the product of Cμ and its effect, so the jet gets the paper's Cμ.
        flow = records[0].flow
        ratio = cmu_per_mps2(Wing(), Flow()) / cmu_per_mps2(logs.wing, flow)
        jet_mps = min(200.0, SimValve().full_jet_mps * math.sqrt(ratio))
        self._base = SimSettings(taps=logs.taps, valve=SimValve(full_jet_mps=jet_mps))
        self._aoa_deg = flow.aoa_deg
        self._slow = -math.expm1(
            -flow.speed_mps / (SLOW_CHORDS * logs.wing.chord_m * logs.task.rate_hz)
        )

    def errors(self, shares: Array) -> Array:
        _, errors = self._solve(self._settings(shares), self._logs.task_columns)
        errors = [
            each - SLOW_DISCOUNT * lfilter([self._slow], [1, self._slow - 1], each)
            for each in errors
        ]
        return np.concatenate((*errors, PRIOR_WEIGHT * (shares - USUAL)))

    def settings_with_surface(self, shares: Array) -> SimSettings:
        settings, fore_to_aft = self._settings(shares), np.argsort(self._logs.taps).tolist()
        values, _ = self._solve(settings, fore_to_aft)
        lists = map(tuple, np.clip(values, -20, 1).T.tolist())
        surface = dict(zip(("cp_at_0_deg", "cp_at_15_deg", "cp_stalled"), lists, strict=True))
        return changed(settings, {"surface": {"stations": tuple(sorted(settings.taps)), **surface}})

    def _settings(self, shares: Array) -> SimSettings:
        changes: dict[str, dict[str, Any]] = {}
        for parameter, share in zip(PARAMETERS, shares.tolist(), strict=True):
            changes.setdefault(parameter.section, {})[parameter.key] = parameter.value(share)
        valve, stall = changes["valve"], changes["stall"]
        valve["full_volts"] *= self._logs.max_volts
        valve["dead_band_volts"] *= valve["full_volts"]
        valve["hysteresis_volts"] *= valve["full_volts"]
        stall["angle_deg"] = max(0.0, stall["angle_deg"] + self._aoa_deg)
        return changed(self._base, changes)

    def _solve(self, settings: SimSettings, columns: list[int]) -> tuple[list[Array], list[Array]]:
        """For each tap, the best surface values and the scaled errors that they leave."""
        taps = [self._logs.taps[column] for column in columns]
        weights = np.concatenate(
            [
                _surface_weights(
                    each.separation(settings, taps)[each.record.fitted], each.record.flow
                )
                for each in self._responses
            ]
        )
        # What the logs leave open, such as the slope with angle, stays as in the simulator.
        ridge = SURFACE_PRIOR_WEIGHT**2 * len(weights) * np.eye(3)
        values, errors = [], []
        for design, column in zip(weights.transpose(1, 0, 2), columns, strict=True):
            usual = self._usual_surface[column]
            unexplained = self._cp[:, column] - design @ usual
            shift = np.linalg.solve(design.T @ design + ridge, design.T @ unexplained)
            values.append(usual + shift)
            errors.append((unexplained - design @ shift) / self._scale[column])
        return values, errors


def _opening(record: Record, logs: Logs, length_s: float) -> Record:
    """The record, up to its share of that many seconds of fitted ticks."""
    ticks = length_s * logs.task.rate_hz / len(logs.records)
    part = slice(int(np.searchsorted(np.cumsum(record.fitted), ticks)) + 1)
    arrays = (record.volts, record.cp, record.fitted, record.held_out)
    return Record(record.flow, *(array[part] for array in arrays))  # type: ignore[arg-type]
