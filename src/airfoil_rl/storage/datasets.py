"""Small HDF5 datasets, through h5py's lower layer. Its wrappers cost several times the work."""

from functools import lru_cache
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t
from numpy.typing import NDArray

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


def read_dataset(file: h5py.File, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    dataset = h5d.open(file.id, name.encode())
    values = np.empty(dataset.shape, dtype)
    dataset.read(h5s.ALL, h5s.ALL, values, _hdf5_type(dtype))
    return values
