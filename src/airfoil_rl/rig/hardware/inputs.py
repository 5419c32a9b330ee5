"""Joins the samples of a rig's sensor devices into one reading."""

import math
from collections.abc import Sequence

import numpy as np

from airfoil_rl.errors import DeviceError, RigError
from airfoil_rl.rig.hardware.attempts import Naming, Rota, retry
from airfoil_rl.rig.hardware.devices import Sample, Sensors
from airfoil_rl.rig.hardware.sensor_settings import SensorSettings
from airfoil_rl.rig.interface import Reading

Range = tuple[float, float]


class Source:
    """One sensor device, whose samples are checked whoever wrote its driver."""

    def __init__(self, settings: SensorSettings, device: Sensors) -> None:
        self.settings, self.device = settings, device
        self._signs = [each.sign for each in settings.inputs]
        self.no_sample = Sample([math.nan] * len(self._signs))

    @property
    def ranges(self) -> dict[str, Range]:
        known = self.device.ranges_pa or ()
        return {
            signal.name: ends if sign > 0 else (-ends[1], -ends[0])
            for signal, sign, ends in zip(self.settings.measured, self._signs, known, strict=False)
            if ends
        }

    def start(self, until: float) -> None:
        retry(self._start, until)
        retry(self._first_sample, until)

    def read(self) -> Sample:
        """With signs applied."""
        with Naming(self.device.name):
            raw, temperature_c, problem = self.device.read()
            if len(raw) != len(self._signs):
                raise DeviceError(f"it gave {len(raw)} values for {len(self._signs)} channels")
            values = [sign * float(each) for sign, each in zip(self._signs, raw, strict=True)]
        if not math.isfinite(sum(values)):
            values = [value if math.isfinite(value) else math.nan for value in values]
            problem = problem or "a reading is NaN"
        for index, ends in enumerate(self.device.ranges_pa or ()):
            if ends and raw[index] and raw[index] in ends:
                values[index] = math.nan
                problem = problem or f"channel {index + 1} is clipped at {raw[index]:g}"
        return Sample(values, temperature_c, problem and f"{self.device.name}: {problem}")

    def _start(self) -> None:
        with Naming(self.device.name):
            self.device.start()

    def _first_sample(self) -> None:
        problem = self.read().problem
        with Naming(self.device.name):
            cause = self.device.wrong_setting()
        if cause:  # No DeviceError, since trying again cannot help.
            raise RigError(f"{self.device.name}: {cause}")
        if problem:
            raise DeviceError(problem)


class Inputs:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._rota = Rota(sources)

    def read(self) -> Reading:
        """A device that fails gives NaN for its own signals. Raises DeviceError if all do."""
        samples: dict[Source, Sample] = {}
        problems = self._rota.visit(lambda source: samples.update({source: source.read()}))
        if not samples:
            raise DeviceError("; ".join(problems))
        # A mean over fewer devices than usual would pass for a drift.
        temperatures = [
            each.temperature_c
            for each in samples.values()
            if not (problems or math.isnan(each.temperature_c))
        ]
        values: list[float] = []
        pitot_pa = None
        for source in self._sources:
            own, _, problem = samples.get(source, source.no_sample)
            values += own
            if source.settings.pitot:
                pitot_pa = values.pop()
            if problem:
                problems.append(problem)
        temperature_c = sum(temperatures) / len(temperatures) if temperatures else math.nan
        return Reading(np.array(values), pitot_pa, temperature_c, "; ".join(problems))
