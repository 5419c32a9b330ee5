"""Write a commented config for a lab to edit."""

from pathlib import Path

from airfoil_rl.config.hardware import HardwareSettings
from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.config.paths import typed_path
from airfoil_rl.config.template import commented
from airfoil_rl.errors import StorageError

HEADER = """\
# An airfoil-rl config. A setting behind a # is at its default: to change it, remove the "# "
# from its line, and from its section's line if that has one.

"""


def init(path: Path | str = "lab.yaml", start: ConfigSource = "aoa16.yaml") -> Path:
    """Write the settings of `start` to a new file. Hardware gets its own calibration file."""
    path, config = typed_path(path), load_config(start)
    if isinstance(config.rig, HardwareSettings):
        rig = config.rig.model_copy(update={"calibration": Path(f"{path.stem}-calibration.yaml")})
        config = config.model_copy(update={"rig": rig})
    text = HEADER + commented(config)
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise StorageError(f"{path} exists, and is never overwritten; give another name") from None
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}") from error
    return path
