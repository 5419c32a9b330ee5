"""The episode file: one plain HDF5 file that explains itself."""

import io
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from airfoil_rl.config.calibration import Calibration
from airfoil_rl.config.flow import Flow
from airfoil_rl.config.settings import Config
from airfoil_rl.storage.datasets import read_dataset, write_dataset
from airfoil_rl.storage.episode import Episode, Label, Note
from airfoil_rl.storage.files import hdf5_image, open_hdf5
from airfoil_rl.storage.policies import read_policy, write_policy
from airfoil_rl.task.observation import Observer
from airfoil_rl.task.rows import COLUMNS, row_dtype

ALIGNMENT = (
    "Row t holds the pressures read at tick t and the command applied just after. "
    "reward[t] comes from cp[t+1] and volts[t]. lead_in holds the rows before row 0, "
    "and closing the row after the last."
)
_DERIVED = {
    "reward": ("1", "reward for the command of this tick"),
    "observation": ("", "Cp of each step, oldest first, then the past commands in volts"),
}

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
        _add_dataset(file, "tap_x_over_c", np.array(episode.label.taps), "1", "columns of cp")
        write_dataset(file, "lead_in", episode.rows[: episode.lead_in_ticks])
        write_dataset(file, "closing", episode.rows[-1:])
        if episode.policy:
            write_policy(file.create_group("policy"), episode.policy)
    return image.getvalue()


def read_episode(path: Path, image: io.BytesIO | None = None, *, weights: bool = True) -> Episode:
    """Read a file. Leaving out the `weights` of a test episode is quicker."""
    with open_hdf5(path, "episode", image) as file:
        attributes = file.attrs
        label = _read_label(attributes)
        dtype = row_dtype(len(label.taps))
        reward = read_dataset(file, "reward", np.dtype("f4"))
        active = np.empty(len(reward), dtype)
        for name in COLUMNS:
            active[name] = read_dataset(file, name, dtype[name].base)
        lead_in, closing = (read_dataset(file, name, dtype) for name in ("lead_in", "closing"))
        complete = bool(attributes["complete"])
        return Episode(
            label,
            rows=np.concatenate((lead_in, active, closing), dtype=dtype),
            lead_in_ticks=len(lead_in),
            complete=complete,
            stop_reason="" if complete else attributes["stop_reason"],
            notes=tuple(Note(**note) for note in json.loads(attributes["notes"])),
            policy=read_policy(file["policy"]) if weights and "policy" in file else None,
            logged_reward=reward,
            logged_rejection=attributes.get("rejection"),
        )


def _attributes(episode: Episode) -> dict[str, Any]:
    label = episode.label
    known = {
        "rejection": episode.logged_rejection,
        "earlier_unblown_attached_fraction": label.unblown_attached_fraction,
    }
    return {name: value for name, value in known.items() if value is not None} | {
        "number": label.number,
        "kind": label.kind,
        "simulated": label.config.rig.simulated,
        "complete": episode.complete,
        "stop_reason": episode.stop_reason.encode(errors="replace").decode().replace("\0", ""),
        "started_at": label.started_at,
        "code_version": label.code_version,
        "seed": label.config.seed,
        "rate_hz": label.config.loop.rate_hz,
        "explored_s": label.explored_s,
        **label.flow.model_dump(),
        "alignment": ALIGNMENT,
        "config": label.config.model_dump_json(),
        "calibration": label.calibration.model_dump_json(),
        "controller": json.dumps(label.controller),
        "notes": json.dumps([note._asdict() for note in episode.notes]),
    }


def _read_label(attributes: h5py.AttributeManager) -> Label:
    return Label(
        number=int(attributes["number"]),
        kind=attributes["kind"],
        config=_parse_config(attributes["config"]),
        flow=Flow(**{name: float(attributes[name]) for name in Flow.model_fields}),
        calibration=_parse_calibration(attributes["calibration"]),
        controller=json.loads(attributes["controller"]),
        started_at=attributes["started_at"],
        code_version=attributes["code_version"],
        explored_s=float(attributes["explored_s"]),
        unblown_attached_fraction=attributes.get("earlier_unblown_attached_fraction"),
    )


def _add_observations(file: h5py.File, episode: Episode) -> None:
    task = episode.label.config.task
    if episode.lead_in_ticks >= task.history_ticks:
        at = episode.lead_in_ticks + np.arange(len(episode.active))
        observations = Observer(task, episode.label.taps)(episode.rows, at)
        _add_dataset(file, "observation", observations, *_DERIVED["observation"])


def _add_dataset(file: h5py.File, name: str, data: NDArray[Any], unit: str, meaning: str) -> None:
    write_dataset(file, name, data, units=unit, description=meaning)
