"""Policy files: plain HDF5 that loads without pickle and without torch."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.settings import Config
from airfoil_rl.storage.files import new_hdf5, open_hdf5, writing
from airfoil_rl.task.settings import Task


class PolicyFile(NamedTuple):
    policy: Policy
    config: Config
    """Of the run that trained it."""
    simulated: bool


def save_policy(path: Path, policy: Policy, config: Config, simulated: bool | None = None) -> None:
    """`simulated` is for a policy that learned from other logs than its config's rig."""
    with writing(path):
        path.parent.mkdir(exist_ok=True)
    with new_hdf5(path, "policy") as file:
        write_policy(file, policy)
        file.attrs["config"] = config.model_dump_json()
        file.attrs["simulated"] = config.rig.simulated if simulated is None else simulated


def load_policy(path: Path) -> PolicyFile:
    with open_hdf5(path, "policy") as file:
        config = Config.model_validate_json(file.attrs["config"])
        return PolicyFile(read_policy(file), config, bool(file.attrs["simulated"]))


def write_policy(group: h5py.Group, policy: Policy) -> None:
    group.attrs["task"] = policy.task.model_dump_json()
    group.attrs["version"] = policy.version
    group.attrs["layers"] = len(policy.layers)
    for number, (weight, bias) in enumerate(policy.layers):
        group[f"weight_{number}"] = weight
        group[f"bias_{number}"] = bias
    if policy.levels_volts:
        group["levels_volts"] = policy.levels_volts


def read_policy(group: h5py.Group) -> Policy:
    """Raises ValueError for weights that could not be run."""
    task = Task.model_validate_json(group.attrs["task"])
    layers = tuple(
        (group[f"weight_{n}"].astype(np.float32)[()], group[f"bias_{n}"].astype(np.float32)[()])
        for n in range(group.attrs["layers"])
    )
    levels = tuple(group["levels_volts"][()].tolist()) if "levels_volts" in group else ()
    widths = [task.observation_size, *(bias.size for _, bias in layers)]
    shapes_fit = [weight.shape for weight, _ in layers] == list(pairwise(widths))
    shapes_fit &= bool(layers) and all(bias.ndim == 1 for _, bias in layers)
    if not shapes_fit or widths[-1] != max(len(levels), 1):
        raise ValueError("its layers do not fit its task")
    if not all(np.isfinite(array).all() for layer in layers for array in layer):
        raise ValueError("its weights are not finite")
    if not all(0 <= level <= task.max_volts for level in levels):
        raise ValueError("its levels are beyond its full command")
    if not 0 <= (version := int(group.attrs["version"])) < 2**31:
        raise ValueError("its version is impossible")
    return Policy(task, layers, version, levels)
