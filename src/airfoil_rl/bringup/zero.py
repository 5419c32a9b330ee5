"""Measure and store the sensors' readings with the wind off."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from airfoil_rl.bringup.calibration_file import CalibrationFile
from airfoil_rl.bringup.channels import PITOT, Values, channel_names, good_readings_pa
from airfoil_rl.bringup.wind import unsteadiness, wind_sign
from airfoil_rl.bringup.wind_off import check_duration, open_raw_runner, run_wind_off
from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.controllers.classical import Steady
from airfoil_rl.errors import RigError
from airfoil_rl.rig.calibration import wiring_digest, zero_mismatch
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Config
from airfoil_rl.task.calibration import Zero
from airfoil_rl.task.remedies import remedies
from airfoil_rl.task.rows import Rows


@dataclass(frozen=True)
class ZeroResult:
    """The lists have a value per channel: each tap, then any pitot."""

    zero: Zero
    previous: Zero | None
    """The zero that it replaced, if that was of the same channels."""
    channels: list[str]
    offsets_pa: list[float]
    noise_pa: list[float]
    drift_pa: list[float] | None
    path: Path
    run: Path


def calibrate_zero(
    config: ConfigSource,
    out: Path | str | None = None,
    *,
    duration_s: float = 5,
    wind_is_off: bool = False,
    log: Path | str | None = None,
    operator: Operator | None = None,
) -> ZeroResult:
    """Store a zero in `out` or `rig.calibration`, unless the readings show wind.

    `wind_is_off` is the operator's word for it, for sensors whose offsets look like wind.
    """
    settings = load_config(config)
    check_duration("The duration", duration_s, settings)
    file = CalibrationFile(settings, out)
    previous = file.read().zero
    if previous and zero_mismatch(previous, settings):
        previous = None
    with open_raw_runner(settings, log, "zero", operator) as runner:
        rows = run_wind_off(runner, Steady(0), "zero", duration_s).active

    readings_pa = good_readings_pa(rows, settings)
    moved_pa = readings_pa - _offsets_pa(previous, settings) if previous else readings_pa
    sign = unsteadiness(moved_pa, settings) or wind_sign(moved_pa, settings, zeroed=bool(previous))
    if sign and not wind_is_off:
        raise RigError(
            f"The wind seems to be on: {sign}. No zero was stored. "
            f"{remedies(settings).not_still} If the air is really still, add --wind-is-off."
        )
    zero = _zero(rows, readings_pa, settings)
    return ZeroResult(
        zero,
        previous,
        channel_names(settings),
        _offsets_pa(zero, settings).tolist(),
        noise_pa=readings_pa.std(axis=0).tolist(),
        drift_pa=moved_pa.mean(axis=0).tolist() if previous else None,
        path=file.update(runner.run, zero),
        run=runner.run.path,
    )


def _zero(rows: Rows, readings_pa: Values, config: Config) -> Zero:
    taps = config.rig.tap_positions
    means_pa = readings_pa.mean(axis=0).round(3).tolist()
    temperatures_c = rows["temperature_c"][np.isfinite(rows["temperature_c"])]
    return Zero(
        measured_at=datetime.now().astimezone().replace(microsecond=0),
        taps=taps,
        offsets_pa=means_pa[: len(taps)],
        pitot_offset_pa=means_pa[-1] if PITOT in channel_names(config) else 0,
        temperature_c=round(float(temperatures_c.mean()), 1) if len(temperatures_c) else None,
        wiring=wiring_digest(config),
    )


def _offsets_pa(zero: Zero, config: Config) -> Values:
    return np.array([*zero.offsets_pa, zero.pitot_offset_pa])[: len(channel_names(config))]
