"""Opens the rig that a config describes, for one run at a time."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from airfoil_rl.config.hardware import HardwareSettings
from airfoil_rl.config.settings import Config
from airfoil_rl.config.twin import NeuralSettings
from airfoil_rl.errors import RigBusyError, RigError
from airfoil_rl.rig.hardware.rig import HardwareRig, shut_valve
from airfoil_rl.rig.interface import Rig
from airfoil_rl.rig.sim.neural_rig import NeuralRig
from airfoil_rl.rig.sim.rig import SimRig


def open_rig(config: Config, seed: int) -> Rig:
    if isinstance(config.rig, HardwareSettings):
        return HardwareRig(config.rig, config.loop.rate_hz)
    if isinstance(config.rig, NeuralSettings):
        return NeuralRig(config.rig, config.flow, config.loop.rate_hz, seed)
    return SimRig(config.rig, config.wing, config.flow, config.loop.rate_hz, seed)


def quick_checks(rig: Rig) -> list[str]:
    """Refuse a rig that cannot work; return warnings about one that can."""
    findings = rig.inspect() if isinstance(rig, HardwareRig) else []
    if errors := [finding.text for finding in findings if finding.severity == "error"]:
        raise RigError("\n".join(errors))
    return [finding.text for finding in findings if finding.severity == "warning"]


def shut_from_outside(config: Config) -> None:
    """Shut the valve over a link of our own. A model ends with its process and needs nothing."""
    if isinstance(config.rig, HardwareSettings):
        shut_valve(config.rig)


@contextmanager
def claim_rig(config: Config) -> Iterator[None]:
    """Hold the rig's links against other runs. The system frees them if the holder dies."""
    # Not TMPDIR, which can differ between two shells that must see the same lock.
    folder = Path("/tmp") if Path("/tmp").is_dir() else Path(tempfile.gettempdir())
    with ExitStack() as held:
        for device in sorted(set(config.rig.devices)):
            path = folder / f"airfoil-rl-{hashlib.sha256(device.encode()).hexdigest()[:16]}.lock"
            try:
                held.enter_context(FileLock(path, timeout=0, mode=0o666, thread_local=False))
            except Timeout:
                raise RigBusyError(
                    f"{device} is in use by another run; stop that one first"
                ) from None
            except OSError as error:
                raise RigError(f"Cannot claim {device} through {path}: {error}") from error
        yield
