"""Files that a command was asked to make. None of them ever replaces another.

Until all of a command's files are there, each has a hidden receipt beside it. After a kill, that
tells the next try which files are only the leftovers of the last.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airfoil_rl.errors import StorageError
from airfoil_rl.storage.files import write_atomically, writing

Write = Callable[[dict[Path, bytes]], None]


def check_new(paths: Iterable[Path]) -> None:
    """Refuse, before any work is done, files that exist or could not be written."""
    by_folder = {}
    for path in paths:
        _refuse_if_taken(path)
        by_folder[path.parent] = path
    for path in by_folder.values():
        with writing(path):
            nearest = next(parent for parent in path.absolute().parents if parent.exists())
            tempfile.TemporaryFile(dir=nearest).close()


def write_new(files: dict[Path, bytes]) -> None:
    """Write all of the files or none. A name taken since `check_new` is refused too."""
    with new_files() as write:
        write(files)


@contextmanager
def new_files() -> Iterator[Write]:
    """Like `write_new`, for files that are made one after another."""
    made: list[Path] = []

    def write(files: dict[Path, bytes]) -> None:
        for path, content in files.items():
            _refuse_if_taken(path)
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if _is_leftover(path):
                    path.unlink()
                _receipt(path).write_bytes(hashlib.sha256(content).digest())
                path.touch(exist_ok=False)
            made.append(path)
            write_atomically(path, content)

    try:
        yield write
    except BaseException:
        for path in made:
            path.unlink(missing_ok=True)
        raise
    finally:
        for path in made:
            _receipt(path).unlink(missing_ok=True)


def _refuse_if_taken(path: Path) -> None:
    if os.path.lexists(path) and not _is_leftover(path):
        raise StorageError(f"{path} already exists, and is never overwritten; choose another name")


def _is_leftover(path: Path) -> bool:
    with suppress(OSError, ValueError):
        digest, content = _receipt(path).read_bytes(), path.read_bytes()
        return not content or hashlib.sha256(content).digest() == digest
    return False


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.unfinished")
