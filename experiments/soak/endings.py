"""Times, from the emulated device's side, how soon the valve is at 0 V after each kind of ending.

With --kills, instead kills training runs at random moments and counts what is lost.
"""

import argparse
import random
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.emulation import emulated_rig
from support.live_run import ENDINGS, LiveRun, blowing_policy, live_run

from airfoil_rl.storage.run_folder import RunFolder

FAULTS = ("nan", "frozen", "silence sensors", "error sensors")
Strike = Callable[[Any, LiveRun], None]


def shut_after_s(protocol: str, strike: Strike, rng: random.Random) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = ["evaluate", blowing_policy(folder / "policy.h5"), "--out", folder / "run"]
        with (
            emulated_rig(folder, protocol, {"loop.rest_s": 0.1}) as rig,
            live_run(rig, *words) as run,
        ):
            time.sleep(rng.uniform(0.02, 0.1))
            struck_s = time.monotonic()
            strike(rig, run)
            status, _ = run.end()
            assert status != 0 and rig.bench.volts == 0
            events = rig.bench.events
    last_open = max(index for index, event in enumerate(events) if event.volts > 0)
    return float(events[last_open + 1].time_s - struck_s)


def time_endings(protocol: str, trials: int, rng: random.Random) -> None:
    strikes: dict[str, Strike] = {
        name: partial(lambda target, number, _, run: run.send(target, number), *ending[:2])
        for name, ending in ENDINGS.items()
    } | {fault: partial(lambda text, rig, _: rig.command(text), fault) for fault in FAULTS}
    print(f"| Ending ({protocol}, {trials} trials) | Median, ms | Worst, ms |\n|---|---|---|")
    for name, strike in strikes.items():
        times_ms = [1000 * shut_after_s(protocol, strike, rng) for _ in range(trials)]
        print(f"| {name} | {statistics.median(times_ms):.0f} | {max(times_ms):.0f} |", flush=True)


def lost_in_a_kill_s(rng: random.Random) -> tuple[int, float]:
    """Episodes that open afterwards, and the blowing that the device saw but no file has."""
    overrides = {"loop.episode_s": 0.7, "loop.rest_s": 0.1, "training.test_every": 1}
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "run"
        with (
            emulated_rig(Path(name), "tcp", overrides) as rig,
            live_run(rig, "train", "--out", out) as run,
        ):
            time.sleep(rng.uniform(0, 2))
            run.send("group", signal.SIGKILL)
            run.end()
            assert rig.bench.volts == 0
            seen = sum(each.kind == "write" and each.volts > 0.01 for each in rig.bench.events)
        episodes = list(RunFolder(out).episodes())
    logged = sum(
        ((each.rows["volts"] > 0.01) & (each.rows["skipped"] == 0)).sum() for each in episodes
    )
    assert all(each.complete for each in episodes[:-1])
    return len(episodes), max(seen - logged, 0) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", default="tcp", choices=("tcp", "rtu", "bridge"))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--kills", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(0)
    if not arguments.kills:
        return time_endings(arguments.protocol, arguments.trials, rng)
    opened, lost_s = zip(*(lost_in_a_kill_s(rng) for _ in range(arguments.kills)), strict=True)
    print(f"{len(opened)} kills: all {sum(opened)} episodes open; most lost {max(lost_s):.2f} s")


if __name__ == "__main__":
    main()
