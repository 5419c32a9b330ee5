"""The first half of a tick: from the rig's reading to checked pressure coefficients."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.errors import DeviceError, FlowError
from airfoil_rl.rig.faults import FaultCount, Wind
from airfoil_rl.rig.frozen_taps import FrozenTaps
from airfoil_rl.rig.interface import Reading, Rig
from airfoil_rl.settings import Config
from airfoil_rl.task.calibration import Zero
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.flow_check import impossible_sample


class Sample(NamedTuple):
    """The columns of a row that come from the sensors, in the row's order."""

    pressure_pa: NDArray[np.float64]
    cp: NDArray[np.float64]
    pitot_pa: float
    q_pa: float
    temperature_c: float


class Sensing:
    def __init__(self, config: Config, rig: Rig, zero: Zero | None) -> None:
        tap_count = len(config.rig.tap_positions)
        self._config = config
        self._rig = rig
        self._offsets_pa = np.array(zero.offsets_pa) if zero else np.zeros(tap_count)
        self._pitot_offset_pa = zero.pitot_offset_pa if zero else 0.0
        self._nothing = np.full(tap_count, math.nan)
        self._cp = self._nothing
        self._frozen = FrozenTaps(config, rig.sensors_name)
        self._wind = Wind(config)
        self._impossible = FaultCount(config, FlowError)
        self.faults = FaultCount(config)

    def expect(self, flow: Flow) -> None:
        self._wind.expect(flow)

    def read(self) -> Reading:
        try:
            return self._rig.read()
        except DeviceError as error:
            return Reading(self._nothing, problem=str(error))

    def held(self) -> Sample:
        """What stands in for a tick without a reading."""
        return Sample(self._nothing, self._cp, math.nan, self._wind.q_pa, math.nan)

    def judge(
        self, tick: int, reading: Reading, *, too_slow: bool, wind_on: bool, blowing: bool
    ) -> tuple[Sample, bool]:
        """The sample and whether it is good. Raises RigError when a fault has lasted."""
        pressure_pa = reading.pressure_pa - self._offsets_pa
        has_pitot = reading.pitot_pa is not None
        pitot_pa = (reading.pitot_pa or 0.0) - self._pitot_offset_pa if has_pitot else math.nan
        problem = reading.problem
        if not math.isfinite(sum(pressure_pa.tolist(), pitot_pa if has_pitot else 0.0)):
            problem = problem or f"{self._rig.sensors_name}: a reading is NaN or infinite"
        # A slow reading is still a true one, but the loop cannot go on like that.
        slowness = too_slow and f"{self._rig.sensors_name}: a reading takes longer than a tick"
        self.faults.record(problem or slowness or "")

        good = not problem
        if good and wind_on and has_pitot:
            good = self._wind.measure(pitot_pa)
        cp = pressure_pa / self._wind.q_pa
        if good and wind_on:
            self._impossible.record(problem := impossible_sample(cp.tolist(), self._config))
            if good := not problem:
                self._frozen.record(tick, pressure_pa.tolist(), reading.pitot_pa, blowing)
        if good:
            self._cp = cp
        return Sample(pressure_pa, self._cp, pitot_pa, self._wind.q_pa, reading.temperature_c), good
