"""The episode file: one plain HDF5 file that explains itself."""

import io
import json
import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from airfoil_rl.controllers.specs import is_baseline_spec, spec_text
from airfoil_rl.settings import Config
from airfoil_rl.storage.datasets import check_group, read_dataset, write_dataset
from airfoil_rl.storage.episode import Episode, EpisodeMetadata, Note
from airfoil_rl.storage.files import hdf5_image, open_hdf5, read_text
from airfoil_rl.storage.policies import read_policy, write_policy
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.rows import COLUMNS, Rows, row_dtype

ALIGNMENT = (
    "Row t holds the pressures read at tick t and the command applied just after. "
    "reward[t] comes from cp[t+1] and volts[t]. lead_in holds the rows before row 0, "
    "and closing the row after the last."
)
_DERIVED = {
    "reward": ("1", "reward for the command of this tick"),
    "observation": ("", "Cp of each step, oldest first, then the past commands in volts"),
}

# Observations repeat each reading once per step of history, so wide ones dwarf the rows.
OBSERVATION_ALLOWANCE_BYTES = 4_000_000
_OBSERVATIONS_AT_ONCE = 1000
_FLAGS = ("valid", "paused", "skipped", "missed")
_LARGEST = {"cp": 1e9, "volts": 1e3, "time_s": 1e12, "tick": 1e15}

# A run's files repeat the same few texts.
_parse_config = lru_cache(maxsize=32)(Config.model_validate_json)
_parse_calibration = lru_cache(maxsize=32)(Calibration.model_validate_json)


def episode_bytes(episode: Episode) -> bytes:
    image = io.BytesIO()
    with hdf5_image(image, "episode") as file:
        file.attrs.update(_attributes(episode))
        for name, (_, unit, meaning) in COLUMNS.items():
            _add_dataset(file, name, episode.active[name], unit, meaning)
        _add_dataset(file, "reward", episode.reward, *_DERIVED["reward"])
        _add_observations(file, episode)
        _add_dataset(file, "tap_x_over_c", np.array(episode.metadata.taps), "1", "columns of cp")
        write_dataset(file, "lead_in", episode.rows[: episode.lead_in_ticks])
        write_dataset(file, "closing", episode.rows[-1:])
        if episode.policy:
            write_policy(file.create_group("policy"), episode.policy)
    return image.getvalue()


def read_episode(path: Path, image: io.BytesIO | None = None, *, weights: bool = True) -> Episode:
    """Read a file. Leaving out the `weights` of a test episode is quicker."""
    with open_hdf5(path, "episode", image) as file:
        metadata = _read_metadata(file)
        dtype = row_dtype(len(metadata.taps))
        reward = read_dataset(file, "reward", np.dtype("f4"))
        lead_in, closing = (read_dataset(file, name, dtype) for name in ("lead_in", "closing"))
        if len(closing) != 1 and len(lead_in) + len(reward) + len(closing):
            raise ValueError(f"it has {len(closing)} closing rows")
        rows = np.empty(len(lead_in) + len(reward) + len(closing), dtype)
        rows[: len(lead_in)], rows[-1:] = lead_in, closing
        for name in COLUMNS:
            rows[name][len(lead_in) : -1] = read_dataset(file, name, dtype[name], len(reward))
        _check_rows(rows)
        if has_weights := weights and file.id.links.exists(b"policy"):
            check_group(file, "policy")
        complete = bool(_read_number(file, "complete", 1))
        notes = json.loads(read_text(file, "notes"))
        return Episode(
            metadata,
            rows,
            lead_in_ticks=len(lead_in),
            complete=complete,
            stop_reason="" if complete else read_text(file, "stop_reason"),
            notes=tuple(Note(float(note["time_s"]), str(note["text"])) for note in notes),
            policy=read_policy(file["policy"]) if has_weights else None,
            logged_reward=reward,
            logged_rejection=read_text(file, "rejection") if "rejection" in file.attrs else None,
        )


def read_metadata(path: Path) -> EpisodeMetadata:
    with open_hdf5(path, "episode") as file:
        return _read_metadata(file)


def _check_rows(rows: Rows) -> None:
    for name in _FLAGS:
        if (rows[name] > 1).any():
            raise ValueError(f"{name} is neither 0 nor 1")
    for name, largest in _LARGEST.items():
        possible = abs(rows[name]) <= largest
        if name == "cp":
            possible |= np.isnan(rows[name]) & (rows["valid"] == 0)[:, None]
        if not possible.all():
            raise ValueError(f"{name} has impossible values")


def _attributes(episode: Episode) -> dict[str, Any]:
    metadata = episode.metadata
    known = {
        "run_id": metadata.run_id or None,
        "rejection": episode.logged_rejection,
        "earlier_unblown_attached_fraction": metadata.unblown_attached_fraction,
    }
    return {name: value for name, value in known.items() if value is not None} | {
        "number": metadata.number,
        "kind": metadata.kind,
        "simulated": metadata.config.rig.simulated,
        "complete": episode.complete,
        "stop_reason": episode.stop_reason.encode(errors="replace").decode().replace("\0", ""),
        "started_at": metadata.started_at,
        "code_version": metadata.code_version,
        "seed": metadata.config.seed,
        "rate_hz": metadata.config.loop.rate_hz,
        "explored_s": metadata.explored_s,
        **metadata.flow.model_dump(),
        "alignment": ALIGNMENT,
        "config": metadata.config.model_dump_json(),
        "calibration": metadata.calibration.model_dump_json(),
        "controller": json.dumps(metadata.controller),
        "notes": json.dumps([note._asdict() for note in episode.notes]),
    }


def _read_metadata(file: h5py.File) -> EpisodeMetadata:
    kind = read_text(file, "kind")
    if not re.fullmatch(r"[\w -]+", kind):
        raise ValueError(f"{kind!r} is no kind of episode")
    earlier = "earlier_unblown_attached_fraction"
    return EpisodeMetadata(
        number=int(_read_number(file, "number")),
        kind=kind,
        config=_parse_config(read_text(file, "config")),
        flow=Flow(**{name: float(file.attrs[name]) for name in Flow.model_fields}),
        calibration=_parse_calibration(read_text(file, "calibration")),
        controller=_read_controller(file),
        started_at=read_text(file, "started_at"),
        code_version=read_text(file, "code_version"),
        explored_s=_read_number(file, "explored_s"),
        unblown_attached_fraction=_read_number(file, earlier, 1) if earlier in file.attrs else None,
        run_id=read_text(file, "run_id", ""),
    )


def _read_controller(file: h5py.File) -> dict[str, Any]:
    described = {"kind": "unknown", **json.loads(read_text(file, "controller"))}
    if not (isinstance(described["kind"], str) and isinstance(described.get("version", 0), int)):
        raise ValueError("its attribute controller describes no controller")
    if is_baseline_spec(described["kind"]):
        spec_text(described)  # Raises if it cannot be shown.
    return described


def _read_number(file: h5py.File, name: str, most: float = 1e12) -> float:
    value = np.asarray(file.attrs[name])
    number = float(value.item()) if value.size == 1 and value.dtype.kind in "biuf" else math.nan
    if not 0 <= number <= most:
        raise ValueError(f"its attribute {name} is no number from 0 to {most:g}")
    return number


def _add_observations(file: h5py.File, episode: Episode) -> None:
    task, ticks = episode.metadata.config.task, len(episode.active)
    allowance = max(OBSERVATION_ALLOWANCE_BYTES, 2 * episode.rows.nbytes)
    if episode.lead_in_ticks < task.history_ticks or 4 * ticks * task.observation_size > allowance:
        return
    observe = Observer(task, episode.metadata.taps)
    observations = np.empty((ticks, task.observation_size), np.float32)
    for first in range(0, ticks, _OBSERVATIONS_AT_ONCE):
        at = np.arange(first, min(first + _OBSERVATIONS_AT_ONCE, ticks))
        observations[at] = observe(episode.rows, episode.lead_in_ticks + at)
    _add_dataset(file, "observation", observations, *_DERIVED["observation"])


def _add_dataset(file: h5py.File, name: str, data: NDArray[Any], unit: str, meaning: str) -> None:
    write_dataset(file, name, data, units=unit, description=meaning)
