"""Count missed deadlines while training at 100 Hz with 64 signals and 8 actuators.

    python experiments/soak/channels.py [--episodes N] [--set KEY=VALUE]

The rig is emulated over Modbus TCP: 63 taps, lift and eight valves, all of which the policy uses.
Run it on an idle machine. It exits non-zero if a deadline is missed or a valve is left open.
"""

import argparse
import gc
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from airfoil_rl.config.loading import load_config
from airfoil_rl.runtime.clock import ask_for_priority
from airfoil_rl.storage.run_folder import RunFolder

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.command import airfoil_rl
from support.emulation import emulated_rig

TAPS = [(27 + index) / 100 for index in range(63)]
WIDE = {
    "rig.taps": TAPS,
    "rig.sections": [{"name": f"valve{number}"} for number in range(1, 9)],
    "observation.taps": TAPS,
}


def soak(overrides: list[str], folder: Path) -> bool:
    with ExitStack() as stack:
        serving = emulated_rig(folder, "tcp", overrides, load_config("three-valves.yaml", WIDE))
        # The devices inherit real-time priority from this thread; the command must not.
        with ThreadPoolExecutor(initializer=ask_for_priority) as starter:
            rig = starter.submit(stack.enter_context, serving).result()
        airfoil_rl("train", "--config", rig.config_path, "--out", folder / "run")
        left_volts = rig.tunnel.volts
    rows = np.concatenate([episode.rows for episode in RunFolder(folder / "run").episodes()])
    ticked, missed = rows[rows["skipped"] == 0], np.count_nonzero(rows["missed"])
    signals, actuators = rows["signal"].shape[1], rows["command"].shape[1]
    print(f"{signals} signals, {actuators} actuators: {missed} of {len(rows)} deadlines missed")
    for name, times_s in (
        ("read", ticked["read_s"]),
        ("read to write", ticked["latency_s"]),
        ("whole tick", ticked["late_s"] + ticked["read_s"] + ticked["latency_s"]),
    ):
        median, p99, worst = 1000 * np.percentile(times_s, (50, 99, 100))
        print(f"{name}: p50 {median:.2f} ms, p99 {p99:.2f} ms, worst {worst:.2f} ms")
    return not (missed or left_volts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    gc.disable()
    with tempfile.TemporaryDirectory() as folder:
        passed = soak([f"training.episodes={arguments.episodes}", *arguments.set], Path(folder))
    print("PASS" if passed else "FAIL")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
