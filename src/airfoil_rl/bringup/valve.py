"""Measure or import a valve's curve, and store it."""

from dataclasses import dataclass
from pathlib import Path

from airfoil_rl.bringup.calibration_file import CalibrationFile
from airfoil_rl.bringup.figures import save_figure
from airfoil_rl.bringup.inputs import find_pressure
from airfoil_rl.bringup.jet import JetMeter, Staircase
from airfoil_rl.bringup.valve_fit import ValveFit, curve_records, fit_valve, valve_figure
from airfoil_rl.bringup.valve_table import JetSweep, read_valve_table
from airfoil_rl.bringup.wind_off import check_duration, open_raw_runner
from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.config.paths import typed_path
from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError, require_within
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Config
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.storage.tables import write_csv
from airfoil_rl.task.calibration import MAX_CURVE_VOLTS
from airfoil_rl.task.channels import Actuator, Channels

FEWEST_POINTS, MOST_POINTS = 3, 101
LONGEST_HOLD_S = 30
# (points, hold_s): a person needs longer to read a meter, and tires sooner.
CHANNEL_PACE, METER_PACE = (21, 1.0), (11, 4.0)


@dataclass(frozen=True)
class ValveResult:
    fit: ValveFit
    path: Path
    figure: Path
    run: Path


def calibrate_valve(
    config: ConfigSource,
    out: Path | str | None = None,
    *,
    actuator: str | None = None,
    channel: float | str | None = None,
    meter: JetMeter | None = None,
    table: Path | str | None = None,
    points: int | None = None,
    hold_s: float | None = None,
    log: Path | str | None = None,
    operator: Operator | None = None,
) -> ValveResult:
    """Store the curve in `out` or `rig.calibration`. Of several, `actuator` names the valve.

    The jet's speed comes from one of: a pressure `channel` whose tube is held in the jet, a
    `meter`, or a CSV `table`, which opens no rig. The simulator needs none of them.
    """
    settings = load_config(config)
    valve = _chosen_valve(settings.channels, actuator)
    sources = sum(source is not None for source in (channel, meter, table))
    if sources > 1 or (not sources and settings.rig.devices):
        raise ConfigError("The jet's speed needs one source: a channel, a meter or a table")
    file = CalibrationFile(settings, out)
    if table is not None:
        sweep = read_valve_table(typed_path(table))
        with RunFolder.create(log, settings, "valve") as run:
            return _store(sweep, valve, settings, file, run)

    staircase = _staircase(settings, valve, points, hold_s, one_by_one=meter is not None)
    probe = None if channel is None else find_pressure(settings, channel)
    with open_raw_runner(settings, log, "valve", operator) as runner:
        sweep = (
            staircase.read_meter(runner, meter) if meter else staircase.read_channel(runner, probe)
        )
    return _store(sweep, valve, settings, file, runner.run)


def _chosen_valve(channels: Channels, name: str | None) -> Actuator:
    by_name = {each.name: each for each in channels.actuators}
    if name is None and len(by_name) > 1:
        raise ConfigError(f"Say which valve, with --actuator: the rig has {', '.join(by_name)}")
    if name is not None and name not in by_name:
        raise ConfigError(f"The rig has no actuator {name!r}; {suggest(name, by_name)}")
    valve = channels.actuators[0] if name is None else by_name[name]
    if not valve.is_valve or valve.max > MAX_CURVE_VOLTS:
        raise ConfigError(
            f"{valve} is not a valve, so it has no jet speed to measure. A valve is shut at 0 V, "
            f"and opens fully at {MAX_CURVE_VOLTS} V or less."
        )
    return valve


def _staircase(
    config: Config, valve: Actuator, points: int | None, hold_s: float | None, *, one_by_one: bool
) -> Staircase:
    usual_points, usual_hold_s = METER_PACE if one_by_one else CHANNEL_PACE
    points = usual_points if points is None else points
    hold_s = usual_hold_s if hold_s is None else hold_s
    require_within("Points", points, FEWEST_POINTS, MOST_POINTS)
    check_duration("The hold", hold_s, config, LONGEST_HOLD_S)
    staircase = Staircase(config, valve, points, hold_s)
    staircase.check_limits(one_by_one=one_by_one)
    return staircase


def _store(
    sweep: JetSweep, valve: Actuator, config: Config, file: CalibrationFile, run: RunFolder
) -> ValveResult:
    fit = fit_valve(sweep, valve, config)
    path = file.store_curve(run, valve.name, fit.curve)
    labels = {"simulated": config.rig.simulated}
    write_csv(run.path / "valve.csv", [each | labels for each in curve_records(fit.curve, config)])
    figure = save_figure(valve_figure(sweep, fit, config), run.path / "valve.png")
    return ValveResult(fit, path, figure, run.path)
