"""Write a commented config for a lab to edit."""

from pathlib import Path

from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.config.paths import YAML_ENDINGS, output_file, portable_path
from airfoil_rl.config.template import commented
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.storage.new_files import check_new, write_new

HEADER = """\
# An airfoil-rl config. A setting behind a # is at its default: to change it, remove the "# "
# from its line, and from its section's line if that has one.

"""


def init(path: Path | str = "lab.yaml", start: ConfigSource = "aoa16.yaml") -> Path:
    """Write the settings of `start` to a new file. Hardware gets its own calibration file."""
    path, config = output_file(path, *YAML_ENDINGS), load_config(start)
    if isinstance(config.rig, HardwareSettings):
        rig = config.rig.model_copy(update={"calibration": Path(f"{path.stem}-calibration.yaml")})
        config = config.model_copy(update={"rig": rig})
    elif config.rig.kind == "neural":
        weights = Path(portable_path(config.rig.weights, path.parent))
        config = config.model_copy(
            update={"rig": config.rig.model_copy(update={"weights": weights})}
        )
    check_new([path])
    write_new({path: (HEADER + commented(config)).encode()})
    return path
