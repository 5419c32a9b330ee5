"""Fits each model of a rig that is wanted and possible, and judges it."""

import hashlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.sim.settings import SimSettings
from airfoil_rl.runtime.subprocess_call import subprocess_call
from airfoil_rl.storage.files import hdf5_image
from airfoil_rl.twin import physical_fit
from airfoil_rl.twin.choice import ModelChoice
from airfoil_rl.twin.judging import Judgement, judge
from airfoil_rl.twin.physical_noise import with_noise
from airfoil_rl.twin.records import Array, Logs
from airfoil_rl.twin.settings import NeuralSettings


@dataclass(frozen=True, eq=False)
class Twin:
    model: str
    rig: SimSettings | NeuralSettings
    weights: bytes
    """The file that a neural rig names."""
    free_runs: list[Array]
    judgement: Judgement
    fit_s: float


def fit_twins(
    logs: Logs, model: ModelChoice, seed: int, weights_path: Path, say: Callable[[str], None]
) -> list[Twin]:
    """The physical one first, if there are both."""
    fits = {
        "physical": partial(_physical, logs, seed),
        "neural": partial(_neural, logs, seed, weights_path),
    }
    names = _models_to_fit(model, logs, say)
    say(f"Fitting the {' and the '.join(names)} model...")
    # These matrices are small: more threads only spin, and beside other work take far longer.
    with threadpool_limits(1, "blas"):
        if len(names) == 1:
            return [fits[names[0]]()]
        with subprocess_call(fits["physical"], "physical fit") as physical:
            neural = fits["neural"]()
            return [physical(), neural]


def _models_to_fit(model: ModelChoice, logs: Logs, say: Callable[[str], None]) -> list[str]:
    problem = next(filter(None, (SimSettings().flow_problem(r.flow) for r in logs.records)), None)
    if problem and model == "physical":
        raise ConfigError(f"There can be no physical twin: {problem}. Use --model neural.")
    if model != "auto":
        return [model]
    if problem:
        say(f"There can be no physical twin: {problem}.")
        return ["neural"]
    return ["physical", "neural"]


def _physical(logs: Logs, seed: int) -> Twin:
    began_s = time.monotonic()
    fitted = with_noise(physical_fit.fit_physical(logs, seed), logs, seed)
    rig = SimSettings.model_validate(_rounded(fitted.model_dump()) | {"taps": logs.taps})
    free_runs = [physical_fit.free_run(rig, logs, record) for record in logs.records]
    return Twin("physical", rig, b"", free_runs, judge(logs, free_runs), time.monotonic() - began_s)


def _neural(logs: Logs, seed: int, path: Path) -> Twin:
    began_s = time.monotonic()
    from airfoil_rl.twin.neural_fit import fit_neural

    model, free_runs = fit_neural(logs, seed)
    image = io.BytesIO()
    with hdf5_image(image, "twin") as file:
        file.update(model.arrays())
    weights = image.getvalue()
    rig = NeuralSettings(
        weights=Path(path.name),
        sha256=hashlib.sha256(weights).hexdigest(),
        taps=logs.taps,
        rate_hz=logs.task.rate_hz,
        max_volts=logs.max_volts,
        conditions=tuple(record.flow for record in logs.records),
    )
    judgement = judge(logs, free_runs)
    return Twin("neural", rig, weights, free_runs, judgement, time.monotonic() - began_s)


def _rounded(value: Any) -> Any:
    """To more digits than a fit determines, and few enough to read."""
    if isinstance(value, dict):
        return {key: each if key == "stations" else _rounded(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value
