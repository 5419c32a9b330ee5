"""A rig of real devices."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Literal, TypeVar

import numpy as np

from airfoil_rl.errors import DeviceError, RigError, ValveUnknownError
from airfoil_rl.rig.hardware.bridge import WATCHDOG_S, BridgeBus
from airfoil_rl.rig.hardware.dacs import Mcp4725
from airfoil_rl.rig.hardware.devices import Device, Finding, Valve
from airfoil_rl.rig.hardware.drivers import Drivers
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.rig.interface import Reading, Rig

OPEN_PATIENCE_S = 2.0
SHUT_PATIENCE_S = 0.6
RETRY_PAUSE_S = 0.01
# The share of a tick on the wire beyond which it is tight, and beyond which it cannot fit.
TIGHT_SHARE, FULL_SHARE = 0.7, 0.9

Evidence = Literal["read back", "acknowledged"]
"""What speaks for 0 V: the output's own value, or only its answer to the command."""
Result = TypeVar("Result")


@contextmanager
def naming(device: Device) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A lab's driver may raise its vendor's own exceptions.
        cause = error if isinstance(error, DeviceError | OSError) else repr(error)
        raise DeviceError(f"{device.name}: {cause}") from error


def retry(attempt: Callable[[], Result], until: float) -> Result:
    while True:
        try:
            return attempt()
        except DeviceError:
            if time.monotonic() >= until:
                raise
        time.sleep(RETRY_PAUSE_S)


def confirm_shut(valve: Valve) -> Evidence:
    with naming(valve):
        if is_open := valve.reads_back_open():
            raise DeviceError("it took 0 V but reads back another value")
    return "acknowledged" if is_open is None else "read back"


def shut_once(valve: Valve) -> Evidence:
    with naming(valve):
        valve.write(0.0)
    return confirm_shut(valve)


def shut_for_sure(valve: Valve) -> Evidence:
    try:
        return retry(lambda: shut_once(valve), time.monotonic() + SHUT_PATIENCE_S)
    except DeviceError as error:
        raise ValveUnknownError.because(f"Cannot shut {error}") from error


def shut_valve(settings: HardwareSettings) -> Evidence:
    """Open the valve's link alone, set 0 V and confirm it; else raise ValveUnknownError."""
    with closing(Drivers()) as drivers:
        try:
            valve = drivers.valve(settings.valve)
        except RigError as error:
            raise ValveUnknownError.because(error) from error
        return shut_for_sure(valve)


class HardwareRig(Rig):
    """Opens with the valve at 0 V, or raises one RigError that lists every failure."""

    def __init__(self, settings: HardwareSettings, rate_hz: float) -> None:
        self._settings = settings
        self._rate_hz = rate_hz
        self._signs = np.array([channel.sign for channel in settings.sensors.channels], float)
        self._has_pitot = settings.has_pitot
        # Commands pass through float32, which may round the full command up.
        self._top_volts = settings.valve.full_scale_volts + 1e-6
        self._drivers = Drivers()
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    @property
    def tap_ranges_pa(self) -> list[tuple[float, float] | None]:
        """The lowest and highest pressure that each tap can read, with its sign applied."""
        taps = self._settings.sensors.taps
        if self._sensors.ranges_pa is None:
            return [None] * len(taps)
        return [
            (low, high) if tap.sign > 0 else (-high, -low)
            for tap, (low, high) in zip(taps, self._sensors.ranges_pa, strict=False)
        ]

    @property
    def speed_fixes(self) -> list[str]:
        """What would shorten the time on the links."""
        fixes = (device.speed_fix for device in (self._sensors, self._valve))
        return list(dict.fromkeys(filter(None, fixes)))

    def read(self) -> Reading:
        with naming(self._sensors):
            values, temperature_c, problem = self._sensors.read()
            if len(values) != len(self._signs):
                raise DeviceError(
                    f"it gave {len(values)} pressures for {len(self._signs)} channels"
                )
        pressure_pa = self._signs * values
        if not math.isfinite(sum(values)):
            pressure_pa[~np.isfinite(pressure_pa)] = math.nan
            problem = problem or "a pressure is NaN"
        for index, limits_pa in enumerate(self._sensors.ranges_pa or ()):
            if values[index] and values[index] in limits_pa:
                pressure_pa[index] = math.nan
                problem = problem or f"channel {index + 1} is clipped at {values[index]:g} Pa"
        problem = problem and f"{self.sensors_name}: {problem}"
        if self._has_pitot:
            return Reading(pressure_pa[:-1], float(pressure_pa[-1]), temperature_c, problem)
        return Reading(pressure_pa, None, temperature_c, problem)

    def write(self, commands: Sequence[float]) -> None:
        (volts,) = commands
        with naming(self._valve):
            if not 0 <= volts <= self._top_volts:
                raise DeviceError(f"the command {volts:g} V is out of range, and was not sent")
            self._valve.write(float(volts))

    def confirm_safe(self) -> None:
        """Just after a write of 0 V, ask once for evidence of it; else raise DeviceError."""
        confirm_shut(self._valve)

    def make_safe(self) -> None:
        shut_for_sure(self._valve)

    def close(self) -> None:
        self._drivers.close()

    def quick_checks(self) -> list[str]:
        findings = self.inspect()
        if errors := [finding.text for finding in findings if finding.severity == "error"]:
            raise RigError("\n".join(errors))
        return [finding.text for finding in findings if finding.severity == "warning"]

    def inspect(self) -> list[Finding]:
        """What only the drivers know: the time on the wire, power-on values and watchdogs."""
        findings = self._time_budget()
        for device in (self._sensors, self._valve):
            with naming(device):
                findings += device.inspect()
        if BridgeBus.watchdog in findings and 1 / self._rate_hz > 0.8 * WATCHDOG_S:
            text = "The bridge would shut the valve between ticks; set loop.rate_hz to 15 or more."
            findings.insert(0, Finding("error", text))
        return findings

    def store_safe_power_on(self) -> None:
        """Make 0 V the value at which an MCP4725 powers up."""
        if not isinstance(self._valve, Mcp4725):
            raise RigError(f"Only an MCP4725's power-on value can be set, not {self._valve.name}")
        with naming(self._valve):
            self._valve.store_safe_power_on()

    def _open(self) -> None:
        until = time.monotonic() + OPEN_PATIENCE_S
        failures = []
        is_shut = False
        try:
            self._valve = self._drivers.valve(self._settings.valve)
            self.outputs_name = self._valve.name
            retry(lambda: shut_once(self._valve), until)
            is_shut = True
            retry(lambda: self._start(self._valve), until)
        except RigError as error:
            failures.append(error)
        try:
            self._sensors = self._drivers.sensors(self._settings.sensors)
            self.sensors_name = self._sensors.name
            retry(lambda: self._start(self._sensors), until)
            retry(self._first_reading, until)
        except RigError as error:
            failures.append(error)
        if failures:
            text = "\n- ".join(["Cannot open the rig:", *map(str, failures)])
            raise RigError(text) if is_shut else ValveUnknownError.because(text)

    def _start(self, device: Device) -> None:
        with naming(device):
            device.start()

    def _first_reading(self) -> None:
        problem = self.read().problem
        with naming(self._sensors):
            cause = self._sensors.wrong_setting()
        if cause:  # No DeviceError, since trying again cannot help.
            raise RigError(f"{self.sensors_name}: {cause}")
        if problem:
            raise DeviceError(problem)

    def _time_budget(self) -> list[Finding]:
        if not (wire_s := self._sensors.wire_s + self._valve.wire_s):
            return []
        tick_ms = 1000 / self._rate_hz
        text = f"The links need at least {wire_s * 1000:.1f} ms of each {tick_ms:.3g} ms tick."
        share = wire_s * self._rate_hz
        if share <= TIGHT_SHARE:
            return [Finding("note", text)]
        fixes = [*self.speed_fixes, f"lower loop.rate_hz to {math.floor(TIGHT_SHARE / wire_s)}"]
        text += f" To make room: {'; or '.join(fixes)}."
        return [Finding("error" if share > FULL_SHARE else "warning", text)]
