"""Which run a file belongs to, and whether a run's folder is still the one that was opened."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from airfoil_rl.errors import StorageError
from airfoil_rl.settings import Config

CONFIG_NAME = "config.yaml"
_ID_COMMENT = re.compile(rb"^# run_id: ([0-9a-f]{32})\b", re.MULTILINE)


class ForeignFileError(StorageError):
    """A sound file that is not one of this run's: another run's, or a copy."""


class FolderGoneError(StorageError):
    """A folder or journal that is not where its writer expects it."""


class Place(NamedTuple):
    """Paths, each with what it named when a run took it. Another process can check it too."""

    taken: tuple[tuple[Path, os.stat_result], ...] = ()

    @classmethod
    def of(cls, *paths: Path) -> "Place":
        return cls(tuple((path, path.stat()) for path in paths))

    def check(self) -> None:
        for path, then in self.taken:
            with suppress(OSError):
                if os.path.samestat(path.stat(), then):
                    continue
            raise FolderGoneError(
                f"{path} was moved, deleted, replaced or unmounted while the run was writing to "
                "it. A folder that was only moved keeps all that was logged."
            )


ANYWHERE = Place()


def id_comment(run_id: str) -> str:
    """A comment, so that it is no setting and a run made from this config does not inherit it."""
    return f"# run_id: {run_id}\n" if run_id else ""


def id_named_in(folder: Path) -> str:
    """Empty for a run from a release that gave none."""
    with suppress(OSError):
        if match := _ID_COMMENT.search((folder / CONFIG_NAME).read_bytes()):
            return match[1].decode()
    return ""


def lasting_settings(config: Config | None) -> dict[str, Any]:
    """What a run keeps from its first episode to its last, however it is resumed."""
    if config is None:
        return {}
    return {
        "seed": config.seed,
        "flow": config.flow,
        "wing": config.wing,
        "task": config.task,
        "agent": config.agent.model_dump(exclude={"learning_rate", "updates_per_s"}),
        "kind of flow, simulated or measured": config.rig.simulated,
    }
