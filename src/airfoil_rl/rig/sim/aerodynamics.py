"""The flow over the wing. Each `step` advances one part of it by STEP_S."""

import math
from collections.abc import Iterator

from airfoil_rl.rig.sim.settings import SimBlowing, SimShedding, SimStall
from airfoil_rl.rig.sim.stepping import lag_share, oscillator_pole
from airfoil_rl.task.flow import Flow, Wing, cmu_per_mps2

THICKNESS_OVER_CHORD = 0.12


def frontal_height_m(wing: Wing, flow: Flow) -> float:
    return wing.chord_m * max(math.sin(math.radians(flow.aoa_deg)), THICKNESS_OVER_CHORD)


class Blowing:
    """The rise of the stall angle: with the jet's momentum, and more with its pulsing."""

    def __init__(self, settings: SimBlowing) -> None:
        self._settings = settings
        self._steady_deg_per_cmu = settings.steady_deg_per_cmu
        self._pulsed_deg = settings.pulsed_deg
        self._pulsed_half_cmu = settings.pulsed_half_cmu
        self._last_jet_mps = self._steady_cmu = self._pulsed_cmu = 0.0
        self._shear_wave = 0j

    def set_flow(self, wing: Wing, flow: Flow) -> None:
        blowing, chord_s = self._settings, wing.chord_m / flow.speed_mps
        self._cmu_per_mps2 = cmu_per_mps2(wing, flow)
        self._steady_lag = lag_share(blowing.steady_lag_chords * chord_s)
        self._memory = lag_share(blowing.memory_chords * chord_s)
        self._pole = oscillator_pole(blowing.best_f_plus / chord_s, blowing.quality)
        self._unit_peak_gain = 1 / math.sqrt(blowing.quality**2 - 0.25)

    def step(self, jet_mps: float) -> float:
        """The rise in degrees."""
        # An oscillator that is kicked by the jet's changes is a band-pass filter of the jet.
        self._shear_wave = self._shear_wave * self._pole + (jet_mps - self._last_jet_mps)
        self._last_jet_mps = jet_mps
        band_mps = self._shear_wave.imag * self._unit_peak_gain

        to_cmu = self._cmu_per_mps2
        self._steady_cmu += self._steady_lag * (to_cmu * jet_mps * jet_mps - self._steady_cmu)
        self._pulsed_cmu += self._memory * (to_cmu * band_mps * band_mps - self._pulsed_cmu)
        saturation = self._pulsed_cmu / (self._pulsed_cmu + self._pulsed_half_cmu)
        return self._steady_deg_per_cmu * self._steady_cmu + self._pulsed_deg * saturation


class Stall:
    """Separation, from 0 (attached) to 1, relaxing towards one of two static stall curves."""

    def __init__(self, settings: SimStall, flow: Flow, noise: Iterator[float]) -> None:
        self._settings = settings
        self._noise = noise
        self._hysteresis_deg = settings.hysteresis_deg
        self._slope = 0.5 / settings.width_deg
        self._gust_deg = 0.0
        self.separation = self._static(flow.aoa_deg - settings.angle_deg)

    def set_flow(self, wing: Wing, flow: Flow) -> None:
        stall, chord_s = self._settings, wing.chord_m / flow.speed_mps
        self._unblown_excess_deg = flow.aoa_deg - stall.angle_deg
        self._separate = lag_share(stall.separate_chords * chord_s)
        self._reattach = lag_share(stall.reattach_chords * chord_s)
        self._gust_kept = 1 - lag_share(stall.gust_chords * chord_s)
        self._gust_kick_deg = stall.gust_deg * math.sqrt(1 - self._gust_kept**2)

    def step(self, rise_deg: float) -> float:
        """The separation, given how far blowing has raised the stall angle."""
        self._gust_deg = self._gust_deg * self._gust_kept + self._gust_kick_deg * next(self._noise)
        excess_deg = self._unblown_excess_deg + self._gust_deg - rise_deg
        # Between the two curves the flow stays as it is, which is the hysteresis.
        if (most := self._static(excess_deg + self._hysteresis_deg)) < self.separation:
            self.separation += self._reattach * (most - self.separation)
        elif (least := self._static(excess_deg)) > self.separation:
            self.separation += self._separate * (least - self.separation)
        return self.separation

    def _static(self, excess_deg: float) -> float:
        """The logistic curve, in a form that cannot overflow."""
        return 0.5 + 0.5 * math.tanh(self._slope * excess_deg)


class Shedding:
    """A noise-driven oscillator, felt more strongly the more the flow is separated."""

    def __init__(self, settings: SimShedding, noise: Iterator[float]) -> None:
        self._settings = settings
        self._noise = noise
        self._attached_cp = settings.attached_cp
        self._growth_cp = settings.stalled_cp - settings.attached_cp
        self._wave = 0j

    def set_flow(self, wing: Wing, flow: Flow) -> None:
        frequency_hz = self._settings.strouhal * flow.speed_mps / frontal_height_m(wing, flow)
        self._pole = pole = oscillator_pole(frequency_hz, self._settings.quality)
        variance_per_kick = 0.5 * (1 / (1 - abs(pole) ** 2) + (1 / (1 - pole**2)).real)
        self._kick = 1 / math.sqrt(variance_per_kick)

    def step(self, separation: float) -> float:
        """The fluctuation of Cp, at the strength that it has at the trailing edge."""
        self._wave = self._wave * self._pole + self._kick * next(self._noise)
        return self._wave.real * (self._attached_cp + self._growth_cp * separation)
