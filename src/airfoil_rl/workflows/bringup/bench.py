"""What the calibration procedures share: raw readings with the wind off."""

from contextlib import AbstractContextManager
from pathlib import Path

from airfoil_rl.analysis.bringup.channels import FEWEST_SAMPLES
from airfoil_rl.config.calibration import Calibration
from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.base import Controller
from airfoil_rl.errors import require_within
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.workflows.bench import Bench, open_bench
from airfoil_rl.workflows.operator import Operator


def check_duration(name: str, duration_s: float, config: Config, longest_s: float = 300) -> None:
    require_within(name, duration_s, 2 * FEWEST_SAMPLES / config.loop.rate_hz, longest_s, "s")


def open_raw_bench(
    config: Config, log: Path | str | None, name: str, operator: Operator | None
) -> AbstractContextManager[Bench]:
    """A bench that needs no zero and subtracts none."""
    return open_bench(
        config,
        RunFolder.create(log, config, name),
        operator=operator,
        calibration=Calibration(simulated=config.rig.simulated),
    )


def run_wind_off(
    bench: Bench, controller: Controller, kind: str, duration_s: float, note: str = ""
) -> Episode:
    bench.note(f"Wind off. {note}".strip())
    return bench.run_episode(controller, kind, duration_s=duration_s, rest_s=0, wind_on=False)
