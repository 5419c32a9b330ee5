"""Measure or import the valve's curve, and store it."""

from dataclasses import dataclass
from pathlib import Path

from airfoil_rl.bringup.calibration_file import CalibrationFile
from airfoil_rl.bringup.channels import find_channel
from airfoil_rl.bringup.figures import save_figure
from airfoil_rl.bringup.jet import JetMeter, Staircase
from airfoil_rl.bringup.valve_fit import ValveFit, curve_records, fit_valve, valve_figure
from airfoil_rl.bringup.valve_table import Sweep, read_valve_table
from airfoil_rl.bringup.wind_off import check_duration, open_raw_runner
from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.config.paths import typed_path
from airfoil_rl.errors import ConfigError, require_within
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Config
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.storage.tables import write_csv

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
    channel: float | str | None = None,
    meter: JetMeter | None = None,
    table: Path | str | None = None,
    points: int | None = None,
    hold_s: float | None = None,
    log: Path | str | None = None,
    operator: Operator | None = None,
) -> ValveResult:
    """Store the curve in `out` or `rig.calibration`.

    The jet's speed comes from one of: a pressure `channel` whose tube is held in the jet, a
    `meter`, or a CSV `table`, which opens no rig. The simulator needs none of them.
    """
    settings = load_config(config)
    sources = sum(source is not None for source in (channel, meter, table))
    if sources > 1 or (not sources and settings.rig.devices):
        raise ConfigError("The jet's speed needs one source: a channel, a meter or a table")
    file = CalibrationFile(settings, out)
    if table is not None:
        sweep = read_valve_table(typed_path(table))
        with RunFolder.create(log, settings, "valve") as run:
            return _store(sweep, settings, file, run)

    staircase = _staircase(settings, points, hold_s, one_by_one=meter is not None)
    column = 0 if channel is None else find_channel(settings, channel)
    with open_raw_runner(settings, log, "valve", operator) as runner:
        sweep = (
            staircase.read_meter(runner, meter) if meter else staircase.read_channel(runner, column)
        )
    return _store(sweep, settings, file, runner.run)


def _staircase(
    config: Config, points: int | None, hold_s: float | None, *, one_by_one: bool
) -> Staircase:
    usual_points, usual_hold_s = METER_PACE if one_by_one else CHANNEL_PACE
    points = usual_points if points is None else points
    hold_s = usual_hold_s if hold_s is None else hold_s
    require_within("Points", points, FEWEST_POINTS, MOST_POINTS)
    check_duration("The hold", hold_s, config, LONGEST_HOLD_S)
    staircase = Staircase(config, points, hold_s)
    staircase.check_limits(one_by_one=one_by_one)
    return staircase


def _store(sweep: Sweep, config: Config, file: CalibrationFile, run: RunFolder) -> ValveResult:
    fit = fit_valve(sweep, config)
    path = file.update(run, fit.curve)
    labels = {"simulated": config.rig.simulated}
    write_csv(run.path / "valve.csv", [each | labels for each in curve_records(fit.curve, config)])
    figure = save_figure(valve_figure(sweep, fit, config), run.path / "valve.png")
    return ValveResult(fit, path, figure, run.path)
