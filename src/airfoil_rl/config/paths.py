"""Paths as people type them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airfoil_rl.errors import AirfoilError, ConfigError, StorageError


def with_slashes(text: str) -> str:
    """A Windows habit means the same elsewhere, unless a file really has that name."""
    return text if os.name == "nt" or os.path.lexists(text) else text.replace("\\", "/")


def typed_path(name: Path | str) -> Path:
    # Path.expanduser raises for a name such as ~draft.yaml.
    return Path(os.path.expanduser(with_slashes(str(name))))  # noqa: PTH111


@contextmanager
def reading(path: Path, refusal: type[AirfoilError] = StorageError) -> Iterator[None]:
    """Turn a failed read, such as in a folder of another user's, into an error that names it."""
    try:
        yield
    except OSError as error:
        raise refusal(f"Cannot read {path}: {error.strerror}") from error


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """The whole of a file that a user wrote, unless it is larger."""
    with reading(path, ConfigError), path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise ConfigError(f"{path} is larger than the limit of {most_bytes // 1024} KiB")
    return content
