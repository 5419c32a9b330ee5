"""An emulated rig on threads of the test's process, seen from the device's side.

with emulated_rig(tmp_path, "tcp", ["loop.episode_s=1"]) as rig:
    run = subprocess.Popen([..., "train", "--config", rig.config_path])
    wait_until(lambda: rig.bench.volts > 1)
    rig.command("silence valve")  # or "late once", "nan", "unplug", "clear", "wind off"
    rig.bench.events  # (time.monotonic(), "read" or "write", latched volts)
"""

import time
from contextlib import contextmanager

from airfoil_rl.config.loading import dump_config, load_config
from airfoil_rl.config.settings import Config
from airfoil_rl.rig.sim.emulation.emulator import Emulator


@contextmanager
def emulated_rig(folder, protocol=None, overrides=(), source=None, pitot=False):
    """A running Emulator, with a `config_path` that reaches it."""
    config = load_config(source or Config(), overrides)
    with Emulator(config, protocol, pitot=pitot) as emulator:
        emulator.config_path = folder / "emulated.yaml"
        emulator.config_path.write_text(dump_config(emulator.config))
        yield emulator


def wait_until(condition, timeout_s=30):
    """The `time.monotonic()` at which the condition was first seen to hold."""
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"still not so after {timeout_s} s"
        time.sleep(0.002)
    return time.monotonic()
