"""Files that a command was asked to make. None of them ever replaces another."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from airfoil_rl.errors import StorageError
from airfoil_rl.storage.files import write_atomically, writing


def check_new(paths: Iterable[Path]) -> None:
    """Refuse, before any work is done, files that exist or could not be written."""
    by_folder = {}
    for path in paths:
        if os.path.lexists(path):
            raise StorageError(
                f"{path} already exists, and is never overwritten; choose another name"
            )
        by_folder[path.parent] = path
    for path in by_folder.values():
        with writing(path):
            nearest = next(parent for parent in path.absolute().parents if parent.exists())
            tempfile.TemporaryFile(dir=nearest).close()


def write_new(files: dict[Path, bytes]) -> None:
    """Write all of the files or none. A name taken since `check_new` is refused too."""
    made = []
    try:
        for path, content in files.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
            made.append(path)
            write_atomically(path, content)
    except BaseException:
        for path in made:
            path.unlink()
        raise
