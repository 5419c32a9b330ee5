"""Loop quality while learning, as an emulated Modbus TCP device sees it, and memory meanwhile.

`ours` runs the installed command at 100 Hz for 10 minutes and `ours-1khz` for 2. The peers learn
inside their loop for 30 s each: with our settings, and at their lightest, one update per tick.
"""

import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from reporting import Row, options, report

import airfoil_rl
from airfoil_rl.config.loading import dump_config, load_config
from airfoil_rl.emulation.emulator import Emulator
from airfoil_rl.emulation.tunnel import Event
from airfoil_rl.runtime.clock import ask_for_priority
from airfoil_rl.settings import Config

OURS = {"ours": (100, 600), "ours-1khz": (1000, 120)}
PEERS = ["SB3", "SB3-lightest", "SBX", "SBX-lightest"]
PEER_S = 30
PEER_WARM_UP_S = 5
"""Left out of the peers' figures: SBX compiles its update then."""
BUFFER_S = 60
"""Short, so that the buffer is full long before memory is compared."""


@contextmanager
def device(config: Config) -> Iterator[Emulator]:
    with ExitStack() as stack:
        # Its threads inherit real-time priority from the one that starts them; we must not.
        with ThreadPoolExecutor(initializer=ask_for_priority) as starter:
            emulator = starter.submit(stack.enter_context, Emulator(config, "tcp")).result()
        yield emulator


def seen_by_device(events: list[Event], rate_hz: float) -> Row:
    reads = [pair for pair in pairwise(events) if (pair[0].kind, pair[1].kind) == ("read", "write")]
    periods_ms = 1000 * np.diff([read.time_s for read, _ in reads])
    latency_ms = [1000 * (write.time_s - read.time_s) for read, write in reads]
    return {
        "Ticks": f"{len(reads):,}",
        "Gaps over 1.5 periods": int(np.count_nonzero(periods_ms > 1500 / rate_hz)),
        "Jitter p99, ms": f"{np.percentile(abs(periods_ms - 1000 / rate_hz), 99):.2f}",
        "Read to write p99, ms": f"{np.percentile(latency_ms, 99):.2f}",
    }


def resident_mb(command: psutil.Process) -> dict[str, float]:
    with suppress(psutil.Error, IndexError):  # A process that is ending has no name.
        named = {child.cmdline()[-1].rpartition(".")[2]: child for child in command.children()}
        return {
            name: each.memory_info().rss / 1e6
            for name, each in {"command": command, **named}.items()
        }
    return {}


def ours(rate_hz: float, duration_s: float) -> tuple[Row, dict[str, object]]:
    # An exploring episode with its rest, and every fourth time a test, take 7.5 s.
    schedule = {"episodes": round(duration_s / 7.5), "test_every": 4}
    config = load_config(
        "aoa16.yaml", {"loop.rate_hz": rate_hz, "training": schedule, "agent.buffer_s": BUFFER_S}
    )
    with tempfile.TemporaryDirectory() as folder, device(config) as emulator:
        Path(folder, "rig.yaml").write_text(dump_config(emulator.config), encoding="utf-8")
        words = [Path(sys.executable).with_name("airfoil-rl"), "train", "--config", "rig.yaml"]
        command = psutil.Popen([*words, "--out", "run"], cwd=folder, stdout=subprocess.PIPE)
        memory = []
        while command.poll() is None:
            memory.append(resident_mb(command))
            time.sleep(2)
        assert command.returncode == 0
        last_words = command.stdout.read().decode().splitlines()[-3:-1]
        # The first few exchanges open the rig, and the last ones confirm it shut.
        row = seen_by_device(emulator.tunnel.events[20:-20], rate_hz)
        episodes = airfoil_rl.replay(Path(folder, "run"))
    memory = [sample for sample in memory if len(sample) == 3]
    ticks = sum(each.metrics.ticks for each in episodes)
    missed = sum(each.metrics.missed_deadlines for each in episodes)
    return row, {
        "missed in episodes": f"{missed} of {ticks}",
        "last words": last_words,
        "MB a quarter in": memory[len(memory) // 4],
        "MB at the end": memory[-2],
    }


def drive_with_peer(name: str, config: Config) -> None:
    import peers

    model = peers.with_our_settings(name.removesuffix("-lightest"), config)
    if name.endswith("-lightest"):
        model.train_freq, model.gradient_steps = model.train_freq._replace(frequency=1), 1
    model.learn(config.loop.ticks(PEER_WARM_UP_S + PEER_S))


def peer(name: str) -> Row:
    # One long episode, so that no tick is a rest, in which a peer has nothing to do.
    config = load_config("aoa16.yaml", {"loop.episode_s": 2 * PEER_S})
    with device(config) as emulator, ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(drive_with_peer, name, emulator.config).result()
        events = emulator.tunnel.events[-2 * config.loop.ticks(PEER_S) :]
    return seen_by_device(events, config.loop.rate_hz)


def main() -> None:
    given = options(__doc__, [*OURS, *PEERS])
    gc.disable()
    table, measured = [], {}
    for name in given.only:
        row, measured[name] = ours(*OURS[name]) if name in OURS else (peer(name), {})
        table.append({"Controller": name} | row)
        print(table[-1], measured[name], flush=True)
    report(given.out, "loop", table, measured)


if __name__ == "__main__":
    main()
