"""Gives a fitted tunnel the unsteadiness of the logs, so that a policy learns to keep a margin."""

import math
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from airfoil_rl.rig.sim.aerodynamics import frontal_height_m
from airfoil_rl.rig.sim.sensors import shedding_share
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.twin.physical_fit import SLOW_CHORDS, changed, free_run, surface_at
from airfoil_rl.twin.records import Array, Logs, Mask, Record, spans
from airfoil_rl.twin.response import Response

LAGS = 10
LAG_CHORDS = 0.5
STROUHALS = np.geomspace(0.04, 0.6, 80)
QUALITIES = (1, 2, 3, 5, 8, 15)
GUSTS_DEG = (0, 0.1, 0.2, 0.35, 0.6, 1)
LOGISTIC_DEVIATION = math.pi / math.sqrt(3)


def with_noise(settings: SimSettings, logs: Logs, seed: int) -> SimSettings:
    """Noise that matches what the mean model leaves unexplained at the reward tap.

    It is taken from the condition with the most logs.
    """
    record = max(logs.records, key=lambda each: each.fitted.sum())
    residual = (record.cp - free_run(settings, logs, record))[:, logs.reward_column]
    settings = _with_shedding(settings.without_noise(), logs, record, residual)
    return _with_gusts(settings, logs, record, residual, np.random.default_rng(seed))


def _with_shedding(
    settings: SimSettings, logs: Logs, record: Record, residual: Array
) -> SimSettings:
    """Split the residual's variogram into white noise, an oscillation and slow change."""
    flow, tap, rate_hz = record.flow, logs.tap, logs.task.rate_hz
    separation = Response(record, logs.wing, rate_hz).separation(settings, [tap])[:, 0]
    spacing = max(1, round(LAG_CHORDS * logs.wing.chord_m / flow.speed_mps * rate_hz))
    lags = np.unique([1, *(spacing * np.arange(1, LAGS + 1))])
    lags_s = lags / rate_hz
    order = np.argsort(separation[record.fitted])
    cuts = separation[record.fitted][order[[len(order) // 6, -len(order) // 6]]]
    states = record.fitted & (separation <= cuts[0]), record.fitted & (separation >= cuts[1])
    variograms = np.concatenate([_variogram(residual, state, lags) for state in states])
    weights = 1 / (variograms + 1e-3 * variograms.max() + 1e-12)
    hz_per_strouhal = flow.speed_mps / frontal_height_m(logs.wing, flow)

    def split(strouhal: float, quality: float) -> tuple[float, Array, float, float]:
        angle = math.tau * strouhal * hz_per_strouhal * lags_s
        wave = 1 - np.exp(-angle / (2 * quality)) * np.cos(angle * math.sqrt(1 - 0.25 / quality**2))
        shapes = np.column_stack((wave, lags_s, lags_s**2))
        design = np.column_stack((np.ones(len(variograms)), np.kron(np.eye(2), shapes)))
        variances, misfit = nnls(design * weights[:, None], variograms * weights)
        return misfit, variances, strouhal, quality

    # Above half the loop's rate, a frequency cannot be told from its alias below.
    visible = STROUHALS[: max(1, np.count_nonzero(STROUHALS * hz_per_strouhal < rate_hz / 2))]
    fits = (split(*pair) for pair in product(visible.tolist(), QUALITIES))
    _, variances, strouhal, quality = min(fits, key=lambda fit: fit[0])
    white_cp, *seen_cp = np.sqrt(variances[[0, 1, 4]]).tolist()
    tube_loss = math.hypot(1, math.tau * strouhal * hz_per_strouhal * settings.sensors.lag_s)
    attached_cp, stalled_cp = (min(1.0, cp * tube_loss / shedding_share(tap)) for cp in seen_cp)
    shedding = {"attached_cp": attached_cp, "stalled_cp": stalled_cp}
    return changed(
        settings,
        {
            "shedding": shedding | {"strouhal": strouhal, "quality": float(quality)},
            "sensors": {"noise_pa": white_cp * flow.q_pa},
        },
    )


def _variogram(residual: Array, where: Mask, lags: Array) -> Array:
    halves = []
    for lag in lags.astype(int).tolist():
        at = spans(where, lag)
        halves.append(np.sum((residual[at + lag] - residual[at]) ** 2) / (2 * max(1, len(at))))
    return np.array(halves)


def _with_gusts(
    settings: SimSettings, logs: Logs, record: Record, residual: Array, rng: np.random.Generator
) -> SimSettings:
    """The gust that moves the model's Cp as far from its mean as the logs lie from it."""
    tap, rate_hz = logs.tap, logs.task.rate_hz
    window = max(1, round(SLOW_CHORDS * logs.wing.chord_m / record.flow.speed_mps * rate_hz))

    def slow_deviation(cp: Array) -> float:
        return float(uniform_filter1d(cp * record.fitted, window)[record.fitted].std())

    def gusty(gust_deg: float) -> SimSettings:
        # Gusts blur the stall curve, and the fitted width already holds that blur.
        width_deg = settings.stall.width_deg
        sharp_deg = math.sqrt(
            max(width_deg**2 - (gust_deg / LOGISTIC_DEVIATION) ** 2, width_deg**2 / 4)
        )
        return changed(settings, {"stall": {"gust_deg": gust_deg, "width_deg": sharp_deg}})

    response = Response(record, logs.wing, rate_hz)
    mean, gust = response.separation(settings, [tap]), response.unit_gust(settings, rng)
    at_0_deg, at_15_deg, stalled = surface_at(settings.surface, [tap])[0]
    cp_span = stalled - at_0_deg - (at_15_deg - at_0_deg) * record.flow.aoa_deg / 15
    deviations = [
        slow_deviation(cp_span * (response.separation(gusty(deg), [tap], deg * gust) - mean)[:, 0])
        for deg in GUSTS_DEG
    ]
    return gusty(
        float(np.interp(slow_deviation(residual), np.maximum.accumulate(deviations), GUSTS_DEG))
    )
