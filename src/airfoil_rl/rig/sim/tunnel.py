"""The simulated wind tunnel: valve, flow and sensors, joined and stepped in time."""

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.rig.sim.aerodynamics import Blowing, Shedding, Stall
from airfoil_rl.rig.sim.sensors import Taps, Transducers
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.rig.sim.stepping import STEP_S, lag_share, white_noise
from airfoil_rl.rig.sim.valve import ValveModel
from airfoil_rl.task.flow import Flow, Wing

RUN_IN_S = 0.5
WHOLE_STEP = 1 - 1e-6  # So that rounding in a sum of durations never postpones a step.


class Tunnel:
    """A blown wing, starting in its settled unblown state.

    The flow moves on a fixed grid of steps with a random stream of its own, so for one seed and
    one command signal it is the same however often it is advanced or read.
    """

    def __init__(self, settings: SimSettings, wing: Wing, flow: Flow, seed: int) -> None:
        self.wind_on = True
        """When false, the sensors read only their own zero and noise."""
        self.jet_mps = 0.0

        flow_rng, taps_rng, pitot_rng = np.random.default_rng(seed).spawn(3)
        turbulence = white_noise(flow_rng)
        self._wing = wing
        self._valve = ValveModel(settings.valve)
        self._jet_lag = lag_share(settings.valve.lag_s)
        self._blowing = Blowing(settings.blowing)
        self._stall = Stall(settings.stall, flow, turbulence)
        self._shedding = Shedding(settings.shedding, turbulence)
        self._taps = Taps(settings, self._stall.separation)
        self._tap_sensors = Transducers(settings.sensors, len(settings.taps), taps_rng)
        self._pitot_sensor = Transducers(settings.sensors, 1, pitot_rng)
        self._still_air_pa = [0.0] * len(settings.taps)

        self._begun = 0.0  # How much of the next step has passed,
        self._begun_mps = 0.0  # and that part's share of the step's mean valve output.
        self._time_s = -RUN_IN_S
        self.set_flow(flow)
        self.advance(0.0, RUN_IN_S)

    def set_flow(self, flow: Flow) -> None:
        """Change the condition at once; the flow then settles from its present state."""
        self._q_pa = flow.q_pa
        for part in (self._blowing, self._stall, self._shedding, self._taps):
            part.set_flow(self._wing, flow)

    def advance(self, volts: float, dt_s: float) -> None:
        """Hold a command for any length of time."""
        valve_mps = self._valve.move(float(volts))  # A numpy scalar would slow every step.
        self._time_s += dt_s
        due = self._begun + dt_s / STEP_S
        while due >= WHOLE_STEP:
            self._step(self._begun_mps + (1.0 - self._begun) * valve_mps)
            self._begun = self._begun_mps = 0.0
            due -= 1.0
        if due > self._begun:
            self._begun_mps += (due - self._begun) * valve_mps
            self._begun = due

    def read_pa(self) -> NDArray[np.float64]:
        """One reading per tap, relative to the free stream's static pressure."""
        true_pa = self._taps.pressures_pa() if self.wind_on else self._still_air_pa
        return np.array(self._tap_sensors.measure(true_pa, self._time_s))

    def pitot_pa(self) -> float:
        """A reading of the dynamic pressure."""
        return self._pitot_sensor.measure([self._q_pa if self.wind_on else 0.0], self._time_s)[0]

    def _step(self, valve_mps: float) -> None:
        self.jet_mps += self._jet_lag * (valve_mps - self.jet_mps)
        separation = self._stall.step(self._blowing.step(self.jet_mps))
        self._taps.step(separation, self._shedding.step(separation))
