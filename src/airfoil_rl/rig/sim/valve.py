"""The static behaviour of the simulated valve."""

from airfoil_rl.rig.sim.settings import SimValve


class ValveModel:
    """A plunger that follows the command with some play, and opens beyond a dead band."""

    def __init__(self, settings: SimValve) -> None:
        self._settings = settings
        self._mps_per_volt = settings.full_jet_mps / settings.travel_volts
        self._plunger_volts = 0.0

    def move(self, volts: float) -> float:
        """Apply a command and return the speed at which the jet will settle."""
        valve = self._settings
        volts = min(volts, valve.full_volts)
        self._plunger_volts = min(max(self._plunger_volts, volts - valve.hysteresis_volts), volts)
        return max(0.0, self._plunger_volts - valve.dead_band_volts) * self._mps_per_volt
