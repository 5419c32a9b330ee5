"""Changing a rig's calibration file, with every earlier version kept beside it."""

from datetime import datetime
from pathlib import Path

from airfoil_rl.config.paths import YAML_ENDINGS, output_file, reading
from airfoil_rl.config.yaml_text import dump_yaml
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.calibration import calibration_path, read_calibration
from airfoil_rl.settings import Config
from airfoil_rl.storage.files import write_atomically, writing
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration, ValveCurve, Zero

HEADER = "# Written by `airfoil-rl calibrate`, which keeps the versions that it replaces.\n"


class CalibrationFile:
    """The file `out`, or else the one that the config names. Refuses an unusable one at once."""

    def __init__(self, config: Config, out: Path | str | None) -> None:
        self._simulated = config.rig.simulated
        self._path = (
            calibration_path(config) if out is None else output_file(out, *YAML_ENDINGS).resolve()
        )
        if self._path:
            with reading(self._path):
                if not self._path.parent.is_dir():
                    raise ConfigError(f"Cannot write {self._path}: there is no such folder")
                if not self._path.exists():
                    output_file(self._path, *YAML_ENDINGS)
                self.read()

    def read(self) -> Calibration:
        if not (self._path and self._path.exists()):
            return Calibration()
        try:
            stored = read_calibration(self._path)
        except ConfigError as error:
            fix = "That calibration file is left as it is. Mend it, or name another."
            raise ConfigError(f"{error}\n{fix}") from error
        if (stored.zero or stored.valve) and stored.simulated != self._simulated:
            theirs, ours = ("real", "simulated") if self._simulated else ("simulated", "real")
            raise ConfigError(
                f"{self._path} is from a {theirs} rig, and this one is {ours}; name another file"
            )
        return stored

    def update(self, run: RunFolder, measured: Zero | ValveCurve) -> Path:
        """Replace that part. The run gets a copy, which is the only one if no file is named."""
        part = "zero" if isinstance(measured, Zero) else "valve"
        updated = self.read().model_copy(update={part: measured, "simulated": self._simulated})
        content = (HEADER + dump_yaml(updated.model_dump(mode="json", exclude_none=True))).encode()
        copy = run.path / "calibration.yaml"
        write_atomically(copy, content)
        if self._path is None:
            return copy
        if self._path.exists():
            _keep_version(self._path)
        write_atomically(self._path, content)
        return self._path


def _keep_version(path: Path) -> None:
    history = path.with_name(f"{path.stem}-history")
    with writing(history):
        history.mkdir(exist_ok=True)
        content = path.read_bytes()
    write_atomically(history / f"until-{datetime.now():%Y%m%d-%H%M%S-%f}.yaml", content)
