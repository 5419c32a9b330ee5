"""Writing files whole or not at all, and reading HDF5 with clear errors."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import h5py
from filelock import FileLock, Timeout

from airfoil_rl.config.paths import reading
from airfoil_rl.errors import StorageError

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"
LOCK_NAME = ".lock"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write, such as on a full disk, into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}") from error


@contextmanager
def sole_writer(folder: Path, job: str) -> Iterator[None]:
    """Hold a folder against every other `job`. The system frees it if the holder dies."""
    lock = FileLock(folder / LOCK_NAME, timeout=0, thread_local=False)
    with writing(folder):
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(f"{folder} is being written by a live {job}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once it is whole and on disk."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with writing(path):
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def hdf5_image(image: io.BytesIO, content: str) -> Iterator[h5py.File]:
    with h5py.File(image, "w") as file:
        file.attrs["content"] = content
        file.attrs["format_version"] = FORMAT_VERSION
        yield file


@contextmanager
def new_hdf5(path: Path, content: str) -> Iterator[h5py.File]:
    """Build a file in memory, since h5py crashes on a full disk, then write it atomically."""
    image = io.BytesIO()
    with hdf5_image(image, content) as file:
        yield file
    write_atomically(path, image.getvalue())


@contextmanager
def open_hdf5(path: Path, content: str, image: io.BytesIO | None = None) -> Iterator[h5py.File]:
    """Open one of our files, or an image taken from it; any damage is a one-line error."""
    with reading(path):
        if not path.is_file():
            raise StorageError(f"{path}: no such {content} file")
    try:
        with h5py.File(image or path, "r", locking=False) as file:
            if file.attrs.get("content") != content:
                raise StorageError(f"{path} is not an airfoil-rl {content} file")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise StorageError(f"{path} was written by a newer airfoil-rl; upgrade to read it")
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise StorageError(f"{path} is damaged or not an HDF5 {content} file: {cause}") from error
