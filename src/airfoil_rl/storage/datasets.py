"""Small HDF5 datasets, through h5py's lower layer. Its wrappers cost several times the work."""

import math
from functools import lru_cache
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5l, h5p, h5s, h5t
from numpy.typing import NDArray

BEST_COMPRESSION = 1100
"""Beyond what gzip reaches, so that a repacked file still opens."""

# Describing a row's type to HDF5 takes longer than reading an episode's rows.
_hdf5_type = lru_cache(maxsize=32)(h5t.py_create)
_TEXT = h5py.string_dtype()
_TEXT_ON_DISK, _TEXT_IN_MEMORY = h5t.py_create(_TEXT, logical=True), h5t.py_create(_TEXT)
_SCALAR = h5s.create(h5s.SCALAR)
_UNDATED = h5p.create(h5p.DATASET_CREATE)
_UNDATED.set_obj_track_times(False)


def write_dataset(file: h5py.File, name: str, values: NDArray[Any], **texts: str) -> None:
    """Of numbers or rows, with the `texts` as its attributes."""
    kind = _hdf5_type(values.dtype)
    dataset = h5d.create(file.id, name.encode(), kind, h5s.create_simple(values.shape), _UNDATED)
    dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values), kind)
    for key, text in texts.items():
        attribute = h5a.create(dataset, key.encode(), _TEXT_ON_DISK, _SCALAR)
        attribute.write(np.array(text, _TEXT), _TEXT_IN_MEMORY)


def read_dataset(
    file: h5py.File, name: str, dtype: np.dtype[Any], length: int | None = None
) -> NDArray[Any]:
    """Raises ValueError unless it holds items of this type, and that many of them."""
    dataset = _open_stored(file, name.encode())
    shape, kind = dataset.shape, dataset.get_type()
    if not shape or shape != (shape[0] if length is None else length, *dtype.shape):
        raise ValueError(f"{name} has the shape {shape}")
    # HDF5 would leave the columns that a table lacks as they were in memory.
    if dtype.names and kind != _hdf5_type(dtype) and set(dtype.names) - {*dataset.dtype.names}:
        raise ValueError(f"{name} lacks columns")
    values = np.empty(shape, dtype.base)
    dataset.read(h5s.ALL, h5s.ALL, values, _hdf5_type(dtype.base))
    return values


def check_group(file: h5py.File, name: str = "/") -> None:
    """Raises ValueError unless all that lies in the group is safe to read whole."""
    if name != "/":
        _check_link(file, name.encode())
    group = file[name]
    members: list[bytes] = []
    group.id.links.visit(members.append)
    for member in members:
        _check_link(group, member)
        if isinstance(group[member], h5py.Dataset):
            _open_stored(group, member)


def _check_link(group: h5py.Group, name: bytes) -> None:
    if not group.id.links.exists(name):
        raise ValueError(f"it has no {name.decode()}")
    if group.id.links.get_info(name).type != h5l.TYPE_HARD:
        raise ValueError(f"{name.decode()} is only a link")


def _open_stored(group: h5py.Group, name: bytes) -> h5d.DatasetID:
    """A small file can declare terabytes, or say that its values lie in some other file."""
    _check_link(group, name)
    dataset = h5d.open(group.id, name)
    size = math.prod(dataset.shape) * dataset.get_type().get_size()
    is_inside = not dataset.get_create_plist().get_external_count()
    if not is_inside or size > BEST_COMPRESSION * dataset.get_storage_size():
        raise ValueError(f"the values of {name.decode()} are not in the file")
    return dataset
