"""The interface that simulated and real rigs share."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.flow import Flow


class Reading(NamedTuple):
    """One sample, with each tap's sign applied but no zero subtracted."""

    pressure_pa: NDArray[np.float64]
    """One per tap; NaN where that tap's sample is bad."""
    pitot_pa: float | None = None
    """None without a pitot channel; NaN for a bad sample."""
    temperature_c: float = math.nan
    problem: str = ""
    """For a bad sample: which device gave it, and what was wrong."""


class Rig(ABC):
    """An open rig. No call blocks for longer than its link's timeout."""

    sensors_name = "the simulated sensors"
    """How messages name the sensors."""
    valve_name = "the valve's output"

    @abstractmethod
    def read(self) -> Reading:
        """Sample every tap, or raise DeviceError. Never returns an earlier request's reply."""

    @abstractmethod
    def write(self, volts: float) -> None:
        """Set the command, or raise DeviceError. A model advances by one tick."""

    @abstractmethod
    def shut(self) -> None:
        """Set 0 V and confirm it, retrying for a while; else raise ValveUnknownError."""

    def confirm_shut(self) -> None:
        """Just after a write of 0 V, read the output back once; raise DeviceError if it is not."""

    def set_flow(self, flow: Flow) -> None:
        """Move a model to a new condition. On hardware the operator has done so."""

    def set_wind(self, on: bool) -> None:
        """Start or stop a model's wind. On hardware the operator has done so."""

    def skip(self, ticks: int) -> None:
        """Let a model run on under the latched command, as a real tunnel does in a stall."""

    def close(self) -> None:
        """Release the links."""
