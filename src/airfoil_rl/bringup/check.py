"""Find out whether a rig is fit to train, and report all that is wrong with it at once."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from airfoil_rl.bringup import taps
from airfoil_rl.bringup.channels import FEWEST_SAMPLES, PITOT, Values, all_readings_pa
from airfoil_rl.bringup.pulse import PulseResponse, pulse_findings, pulse_response
from airfoil_rl.bringup.timing import Timing, timing_findings
from airfoil_rl.bringup.wind import wind_sign
from airfoil_rl.bringup.wind_off import check_duration
from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.controllers.classical import Steady
from airfoil_rl.errors import AirfoilError, ConfigError, RigBusyError, RigError, ValveUnknownError
from airfoil_rl.rig.calibration import calibration_problems, stored_calibration, zero_mismatch
from airfoil_rl.rig.hardware.devices import Finding
from airfoil_rl.rig.hardware.rig import HardwareRig
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.rig.opening import claim_rig
from airfoil_rl.runtime.episode_runner import open_runner
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.flow_check import stale_zero
from airfoil_rl.task.remedies import remedies
from airfoil_rl.task.rows import Rows

PULSES, PULSE_S, PULSE_REST_S = 4, 0.6, 1.0
# Slow enough for any link, and fast enough for the bridge's watchdog.
FALLBACK_RATE_HZ = 15
# No sensor's offset is this large, in Cp.
SURELY_WIND_CP = 0.35


@dataclass
class Checkup:
    """What could not be measured stays empty, and a finding says why."""

    findings: list[Finding] = field(default_factory=list)
    channels: list[taps.Channel] = field(default_factory=list)
    suspects: dict[str, set[str]] = field(default_factory=dict)
    """For a channel's name, the severities of the findings that concern it."""
    timing: Timing | None = None
    """None on the virtual clock."""
    pulse: PulseResponse | None = None
    run: Path | None = None
    valve_unknown: bool = False
    """Whether the valve could not be confirmed shut, so that the air supply must be closed."""

    @property
    def fit(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)

    def add(self, findings: Iterable[Finding], channel: str = "") -> None:
        for finding in findings:
            self.suspects.setdefault(channel, set()).add(finding.severity)
            if finding not in self.findings:
                self.findings.append(finding)

    def add_failure(self, error: AirfoilError, context: str = "") -> None:
        self.add([Finding("error", f"{context}{error}")])
        self.valve_unknown |= isinstance(error, ValveUnknownError)


def check(
    config: ConfigSource,
    *,
    soak_s: float = 5,
    pulse: bool = False,
    wind_on: bool = True,
    store_safe_power_on: bool = False,
    realtime: bool = False,
    log: Path | str | None = None,
    operator: Operator | None = None,
) -> Checkup:
    """Inspect the devices and soak the loop with the valve shut; `pulse` then opens it."""
    settings = load_config(config)
    check_duration("The soak", soak_s, settings)
    checkup = Checkup()
    calibration = _calibration(settings, checkup)
    try:
        devices = _inspect(settings, store_safe_power_on)
    except RigBusyError:
        raise
    except RigError as error:
        checkup.add_failure(error)
        return checkup
    checkup.add(devices.findings)

    job = _Job(soak_s, pulse, wind_on, realtime, log, operator)
    episodes = job.run(_runnable(settings, devices), calibration, checkup)
    if not episodes or np.count_nonzero(episodes[0].rows["skipped"] == 0) < FEWEST_SAMPLES:
        checkup.add([Finding("error", "The loop made too few ticks to judge the taps.")])
        return checkup
    soak, *pulses = episodes
    if realtime or settings.rig.devices:
        checkup.timing = Timing.of(soak.rows)
        checkup.add(timing_findings(checkup.timing, settings.loop.rate_hz, devices.speed_fixes))
    temperatures_c = soak.rows["temperature_c"][np.isfinite(soak.rows["temperature_c"])]
    if len(temperatures_c) and (
        problem := stale_zero(float(np.median(temperatures_c)), calibration.zero, settings)
    ):
        checkup.add([Finding("error", problem)])
    windy = _judge_channels(soak.rows, settings, devices, wind_on, checkup)
    if sum(each.complete for each in pulses) == PULSES:
        _judge_pulse(pulses, settings, windy, checkup)
    return checkup


@dataclass(frozen=True)
class _Devices:
    """What the drivers know without a loop."""

    findings: list[Finding] = field(default_factory=list)
    ranges_pa: list[taps.Range] = field(default_factory=list)
    speed_fixes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    soak_s: float
    pulse: bool
    wind_on: bool
    realtime: bool
    log: Path | str | None
    operator: Operator | None

    def run(self, config: Config, calibration: Calibration, checkup: Checkup) -> list[Episode]:
        """The soak and any pulses, as far as they got before a fault."""
        folder = RunFolder.create(self.log, config, "check")
        # On hardware, a frozen tap or a wrong speed must be reported with the rest, not end this.
        wind_on = self.wind_on and not config.rig.devices
        run = None
        try:
            with open_runner(
                config,
                folder,
                realtime=self.realtime,
                operator=self.operator,
                calibration=calibration,
            ) as runner:
                run = runner.run
                checkup.add(Finding("warning", text) for text in runner.status.warnings)
                runner.note("Wind on." if self.wind_on else "Wind off.")
                runner.run_episode(
                    Steady(0), "check", duration_s=self.soak_s, rest_s=0, wind_on=wind_on
                )
                for _ in range(PULSES * self.pulse):
                    runner.run_episode(
                        Steady(config.limits.max_volts),
                        "pulse",
                        duration_s=PULSE_S,
                        rest_s=max(PULSE_REST_S, config.loop.rest_s),
                        wind_on=wind_on,
                    )
        except RigError as error:
            checkup.add_failure(error, "The loop stopped: ")
        if not (run and run.is_run):
            return []
        checkup.run = run.path
        return list(run.episodes())


def _calibration(config: Config, checkup: Checkup) -> Calibration:
    """The best there is: even a stale zero beats none."""
    try:
        stored = stored_calibration(config)
    except ConfigError as error:
        checkup.add_failure(error)
        return Calibration()
    checkup.add(Finding("error", problem) for problem in calibration_problems(stored, config))
    if isinstance(config.rig, HardwareSettings) and config.rig.calibration == "none":
        text = "rig.calibration is `none`, so the sensors' offsets go straight into Cp."
        checkup.add([Finding("warning", text)])
    elif not stored.valve:
        text = "There is no valve curve, so no air_fraction or Cμ: `airfoil-rl calibrate valve`."
        checkup.add([Finding("note", text)])
    is_foreign = stored.simulated and not config.rig.simulated
    if is_foreign or (stored.zero and zero_mismatch(stored.zero, config)):
        return Calibration()
    return stored


def _inspect(config: Config, store_safe_power_on: bool) -> _Devices:
    if not isinstance(config.rig, HardwareSettings):
        if store_safe_power_on:
            raise ConfigError("The simulator has no DAC whose power-on value could be stored")
        return _Devices()
    with claim_rig(config), closing(HardwareRig(config.rig, config.loop.rate_hz)) as rig:
        stored = list(_store_safe_power_on(rig)) if store_safe_power_on else []
        return _Devices(stored + rig.inspect(), rig.tap_ranges_pa, rig.speed_fixes)


def _store_safe_power_on(rig: HardwareRig) -> Iterator[Finding]:
    try:
        rig.store_safe_power_on()
        yield Finding("note", "The DAC now powers up at 0 V.")
    except RigError as error:
        yield Finding("error", str(error))


def _runnable(config: Config, devices: _Devices) -> Config:
    """Where the links cannot keep the loop's rate, the taps are still looked at, slowly."""
    if any(finding.severity == "error" for finding in devices.findings):
        return load_config(config, {"loop.rate_hz": FALLBACK_RATE_HZ})
    return config


def _judge_channels(
    rows: Rows, config: Config, devices: _Devices, wind_on: bool, checkup: Checkup
) -> bool:
    """Returns whether there was wind to judge by."""
    channels = checkup.channels = taps.measure_channels(rows, config, devices.ranges_pa)
    cp = np.array([each.cp for each in channels if each.name != PITOT])
    readings_pa = all_readings_pa(rows, config)
    readings_pa = readings_pa[np.isfinite(readings_pa).all(axis=1)]
    faint_wind = taps.faint_wind(channels, config)
    windy = (
        wind_on
        and not faint_wind
        and bool(
            (abs(cp) > SURELY_WIND_CP).any()
            or (len(readings_pa) > 1 and wind_sign(readings_pa, config))
        )
    )
    for each in channels:
        findings = [*taps.sensor_findings(each, config)]
        findings += taps.wind_on_findings(each, channels, config) if windy else ()
        findings += () if wind_on else taps.wind_off_findings(each)
        checkup.add((Finding(level, f"{each.name}: {text}") for level, text in findings), each.name)
    if windy:
        _judge_order(cp, config, "With the valve shut", checkup)
        checkup.add(taps.stall_findings(cp, config))
    elif wind_on:
        text = faint_wind or f"No tap feels wind. {remedies(config).no_wind}"
        checkup.add([Finding("error", text)])
    else:
        checkup.add([Finding("note", "With the wind off, signs and tubes were not checked.")])
    return windy


def _judge_pulse(pulses: list[Episode], config: Config, windy: bool, checkup: Checkup) -> None:
    try:
        checkup.pulse = pulse_response(pulses)
    except RigError as error:
        checkup.add_failure(error, "The pulses could not be read: ")
        return
    checkup.add(pulse_findings(checkup.pulse, config, windy))
    if windy and checkup.pulse.delay_s is not None:
        _judge_order(checkup.pulse.blown_cp, config, "Under blowing", checkup)


def _judge_order(cp: Values, config: Config, when: str, checkup: Checkup) -> None:
    """A tap that is already known to be wrong would only cast doubt on its neighbours."""
    faulty = ["error" in checkup.suspects.get(each.name, ()) for each in checkup.channels]
    for name, finding in taps.order_findings(np.where(faulty[: len(cp)], np.nan, cp), config, when):
        checkup.add([finding], name)
