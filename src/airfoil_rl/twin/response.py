"""The simulated tunnel's mean response to a whole record of commands at once.

These are the equations of `rig.sim`, as filters over arrays, since a fit runs them thousands of
times. A test holds the two to the same result.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from airfoil_rl.rig.sim.sensors import tap_delay_s
from airfoil_rl.rig.sim.settings import SimBlowing, SimSettings, SimValve
from airfoil_rl.rig.sim.stepping import STEP_S, lag_share, oscillator_pole
from airfoil_rl.rig.sim.valve import ValveModel
from airfoil_rl.task.flow import Wing, cmu_per_mps2
from airfoil_rl.twin.records import Array, Record


class Response:
    """Steps `coarseness` times as long as the simulator's are quicker and less exact."""

    def __init__(self, record: Record, wing: Wing, rate_hz: float, coarseness: int = 1) -> None:
        self.record = record
        self._wing = wing
        self._coarseness = coarseness
        self._chord_s = wing.chord_m / record.flow.speed_mps
        self._tick_edges_s = np.arange(len(record.volts) + 1) / rate_hz
        step_s = coarseness * STEP_S
        self._step_edges_s = np.arange(math.ceil(self._tick_edges_s[-1] / step_s) + 1) * step_s
        self._moves = np.diff(record.volts, prepend=np.nan) != 0
        # Most of a Jacobian's trials leave the valve as it was, and many the blowing too.
        self._jet_mps = lru_cache(maxsize=8)(self._jet_of)
        self._rise_deg = lru_cache(maxsize=8)(self._rise_of)

    def separation(
        self, settings: SimSettings, taps: Sequence[float], gust_deg: Array | float = 0.0
    ) -> Array:
        """What each tap's sensor sees of it, at each tick. `gust_deg` has a value for each step."""
        flow = self.record.flow
        unblown_deg = flow.aoa_deg - settings.stall.angle_deg
        excess_deg = unblown_deg + gust_deg - self._rise_deg(settings.valve, settings.blowing)
        start = float(expit(unblown_deg / settings.stall.width_deg))
        change = self._lag(self._stall(settings, excess_deg, start) - start, settings.sensors.lag_s)
        times_s = self._tick_edges_s[:-1]
        delays_s = [tap_delay_s(settings, tap, self._wing, flow) for tap in taps]
        return start + np.column_stack(
            [np.interp(times_s - delay_s, self._step_edges_s, change) for delay_s in delays_s]
        )

    def unit_gust(self, settings: SimSettings, rng: np.random.Generator) -> Array:
        """A random gust with a standard deviation of 1°."""
        time_constant_s = settings.stall.gust_chords * self._chord_s
        share = self._share(time_constant_s)
        white = rng.standard_normal(len(self._step_edges_s) - 1)
        return self._lag(white * math.sqrt(2 / share - 1), time_constant_s)

    def _jet_of(self, settings: SimValve) -> Array:
        valve = ValveModel(settings)
        moved_mps = np.array([0.0, *map(valve.move, self.record.volts[self._moves].tolist())])
        tick_mps = moved_mps[np.append(0, np.cumsum(self._moves))]
        travel_m = np.cumsum(tick_mps) * self._tick_edges_s[1]
        step_m = np.diff(np.interp(self._step_edges_s, self._tick_edges_s, travel_m))
        return self._lag(step_m / self._step_edges_s[1], settings.lag_s)

    def _rise_of(self, valve: SimValve, blowing: SimBlowing) -> Array:
        chord_s = self._chord_s
        jet_mps, to_cmu = self._jet_mps(valve), cmu_per_mps2(self._wing, self.record.flow)
        pole = oscillator_pole(blowing.best_f_plus / chord_s, blowing.quality) ** self._coarseness
        gain = pole.imag / math.sqrt(blowing.quality**2 - 0.25)
        band_mps = lfilter([0, gain, -gain], [1, -2 * pole.real, abs(pole) ** 2], jet_mps)
        steady_cmu = self._lag(to_cmu * jet_mps**2, blowing.steady_lag_chords * chord_s)
        pulsed_cmu = self._lag(to_cmu * band_mps**2, blowing.memory_chords * chord_s)
        saturation = pulsed_cmu / (pulsed_cmu + blowing.pulsed_half_cmu)
        return blowing.steady_deg_per_cmu * steady_cmu + blowing.pulsed_deg * saturation

    def _stall(self, settings: SimSettings, excess_deg: Array, separation: float) -> Array:
        stall = settings.stall
        separate = self._share(stall.separate_chords * self._chord_s)
        reattach = self._share(stall.reattach_chords * self._chord_s)
        into_stall = expit(excess_deg / stall.width_deg).data
        out_of_stall = expit((excess_deg + stall.hysteresis_deg) / stall.width_deg).data
        history = [separation]
        for least, most in zip(into_stall, out_of_stall, strict=True):
            if most < separation:
                separation += reattach * (most - separation)
            elif least > separation:
                separation += separate * (least - separation)
            history.append(separation)
        return np.fromiter(history, float, len(history))

    def _share(self, time_constant_s: float) -> float:
        return lag_share(time_constant_s / self._coarseness)

    def _lag(self, signal: Array, time_constant_s: float) -> Array:
        share = self._share(time_constant_s)
        return np.asarray(lfilter([share], [1, share - 1], signal))
