"""Where a command may put the files that it was asked for."""

from collections.abc import Iterable
from pathlib import Path

from airfoil_rl.errors import StorageError
from airfoil_rl.storage.files import writing


def make_room(paths: Iterable[Path]) -> None:
    """Refuse if any of these files is there already; else make their folders."""
    folders = set()
    for path in paths:
        with writing(path):
            if path.exists() or path.is_symlink():
                raise StorageError(f"{path} exists, and nothing is overwritten; name a new place")
        folders.add(path.parent)
    for folder in folders:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
