"""The first half of a tick: from the rig's reading to checked signals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.errors import DeviceError, FlowError
from airfoil_rl.rig.faults import FaultCount, Wind
from airfoil_rl.rig.frozen_inputs import FrozenInputs
from airfoil_rl.rig.interface import Reading, Rig
from airfoil_rl.settings import Config
from airfoil_rl.task import advice
from airfoil_rl.task.calibration import Zero
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.flow_check import POSSIBLE_CP
from airfoil_rl.task.rows import LARGEST_SIGNAL


class SensorColumns(NamedTuple):
    """The columns of a row that come from the sensors, in the row's order."""

    reading: NDArray[np.float64]
    signal: NDArray[np.float64]
    signal_valid: NDArray[np.bool_]
    pitot_pa: float
    q_pa: float
    temperature_c: float


class Sensing:
    def __init__(self, config: Config, rig: Rig, zero: Zero | None) -> None:
        self._config, self._rig = config, rig
        self._signals = signals = config.channels.signals
        offsets = zero.offsets if zero else {}
        self._offsets = np.array([offsets.get(signal.name, 0.0) for signal in signals])
        self._pitot_offset_pa = zero.pitot_offset_pa if zero else 0.0
        self._is_tap = np.array([signal.is_tap for signal in signals])
        # With the wind on: the middle of the possible values, and how far they reach from it.
        low_cp, high_cp = POSSIBLE_CP
        is_bounded = self._is_tap & (not config.setup.solves_the_flow)
        self._middle = np.where(is_bounded, (low_cp + high_cp) / 2, 0)
        self._reach = np.where(is_bounded, (high_cp - low_cp) / 2, LARGEST_SIGNAL)
        self._values = self._nothing = np.full(len(signals), math.nan)
        self._all, self._none = np.ones(len(signals), bool), np.zeros(len(signals), bool)
        self._q_pa, self._divisors = math.nan, self._nothing
        self._frozen = FrozenInputs(config, rig.sensors_name)
        self._wind = Wind(config)
        self._impossible = FaultCount(config, FlowError)
        self._flow = config.flow
        self.faults = FaultCount(config)

    def expect(self, flow: Flow) -> None:
        self._flow = flow
        self._wind.expect(flow)

    def read(self) -> Reading:
        try:
            return self._rig.read()
        except DeviceError as error:
            return Reading(self._nothing, problem=str(error))

    def held(self) -> SensorColumns:
        """What stands in for a tick without a reading."""
        q_pa = self._wind.q_pa
        return SensorColumns(self._nothing, self._values, self._none, math.nan, q_pa, math.nan)

    def judge(
        self, tick: int, reading: Reading, *, too_slow: bool, wind_on: bool, acting: bool
    ) -> tuple[SensorColumns, bool]:
        """The columns, and whether all are good. Raises RigError when a fault has lasted."""
        readings, name = reading.values - self._offsets, self._rig.sensors_name
        pitot_pa = (
            math.nan if reading.pitot_pa is None else reading.pitot_pa - self._pitot_offset_pa
        )
        problem, valid = reading.problem, self._none if reading.problem else self._all
        if not math.isfinite(sum(readings.tolist())):
            problem = problem or f"{name}: a reading is NaN or infinite"
            valid = np.isfinite(readings)
        has_q = reading.pitot_pa is None or math.isfinite(pitot_pa)
        if not has_q:
            problem = problem or f"{name}: the pitot's reading is NaN or infinite"
        elif wind_on and reading.pitot_pa is not None:
            has_q = self._wind.measure(pitot_pa)
        # A slow reading is still a true one, but the loop cannot go on like that.
        self.faults.record(problem or (f"{name}: a reading takes longer than a tick" * too_slow))

        values, good = readings / self._divisors_now(), has_q and not problem
        if not has_q:
            valid = valid & ~self._is_tap
        if wind_on:
            impossible = valid & (abs(values - self._middle) > self._reach)
            if any(impossible.tolist()):
                valid, good = valid & ~impossible, False
                self._record_impossible(int(impossible.argmax()), values)
            elif good:
                self._impossible.record("")
                self._frozen.record(tick, readings.tolist(), reading.pitot_pa, acting)
        self._values = values if good else np.where(valid, values, self._values)
        return (
            SensorColumns(
                readings, self._values, valid, pitot_pa, self._q_pa, reading.temperature_c
            ),
            good,
        )

    def _divisors_now(self) -> NDArray[np.float64]:
        if self._q_pa != self._wind.q_pa:
            self._q_pa = self._wind.q_pa
            self._divisors = np.where(self._is_tap, self._q_pa, 1.0)
        return self._divisors

    def _record_impossible(self, column: int, values: NDArray[np.float64]) -> None:
        signal, rig = self._signals[column], self._config.rig
        self._impossible.record(advice.impossible_value(signal, values[column], self._flow, rig))
