"""Unblown flow that has forgotten its start. It is kept in the user's cache folder."""

import hashlib
import math
import os
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from airfoil_rl.rig.cfd.solver import Solver
from airfoil_rl.task.rows import Floats

SNAPSHOTS, SNAPSHOT_SPACING = 16, 0.21
"""In L/U. They span a period of shedding, so that episodes can start at any phase."""
REPORT_S = 3.0
"""How often progress is shown and saved."""


def developed_flow(solver: Solver, developing_time: float) -> list[Floats]:
    """States from which to restart a solver, which must be new. Goes on with unfinished work."""
    unblown = [0.0] * len(solver.domain.jets)
    steps = math.ceil(SNAPSHOT_SPACING / solver.time_step)
    total = math.ceil(developing_time / (steps * solver.time_step)) + SNAPSHOTS
    solver.advance(unblown, steps)
    # Whatever shapes the flow, from the mesh to the scheme, has left its mark on these first steps.
    key = hashlib.sha256(solver.state.tobytes() + f"{steps} {total}".encode()).hexdigest()
    path = user_cache_path("airfoil-rl") / f"flow-{key[:24]}.npz"

    first, kept = _read(path) or (1, [solver.state])
    states = deque(kept, maxlen=SNAPSHOTS)
    solver.restart(states[-1])
    began_s = reported_s = time.monotonic()
    for done in range(first + 1, total + 1):
        solver.advance(unblown, steps)
        states.append(solver.state)
        if done == total:
            _write(path, done, list(states))
        elif (now_s := time.monotonic()) - reported_s > REPORT_S:
            reported_s = now_s
            _write(path, done, list(states))
            left_s = (now_s - began_s) * (total - done) / (done - first)
            print(f"Developing the flow: {done / total:.0%}, {left_s:.0f} s left", file=sys.stderr)
    return list(states)


def _read(path: Path) -> tuple[int, list[Floats]] | None:
    """None for a file that is missing or damaged, which the archive's checksums show."""
    # A damaged archive can raise almost anything.
    with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
        return int(archive["done"]), list(archive["states"])
    return None


def _write(path: Path, done: int, states: list[Floats]) -> None:
    """Whole or not at all, even beside other runs. Without a cache, runs only start slower."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                np.savez(file, done=done, states=states)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
