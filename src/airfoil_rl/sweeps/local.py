"""Does a simulated sweep's jobs in processes on this computer."""

import pickle
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from pathlib import Path

from airfoil_rl.runtime.children import end_child, start_child
from airfoil_rl.sweeps.settings import Job

SAVING_S = 5

Assignment = tuple[Job, Path]
Done = Callable[[Job, str], None]
"""Told of each job as it ends, with why it failed, if it did."""


class Workers:
    """Processes that are started as needed and used again. Safe to share among threads."""

    def __init__(self) -> None:
        self._all: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, job: Job, folder: Path) -> str:
        """Do one job, and return why it failed, if it did."""
        order = (job, folder.absolute())
        with self._lock:
            if self._is_closed:
                return "The sweep was stopped"
            worker = self._hand_over(order)
        assert worker.stdout
        try:
            problem: str = pickle.load(worker.stdout)
        except (EOFError, pickle.UnpicklingError):
            worker.stdout.close()
            return f"Its process died with status {worker.wait()}; out of memory, or killed?"
        with self._lock:
            self._idle.append(worker)
        return problem

    def _hand_over(self, order: Assignment) -> subprocess.Popen[bytes]:
        while self._idle:
            worker = self._idle.pop()
            assert worker.stdin
            with suppress(OSError):
                worker.stdin.write(pickle.dumps(order))
                worker.stdin.flush()
                return worker
        self._all.append(start_child("airfoil_rl.sweeps.worker", order, replies=True))
        return self._all[-1]

    def close(self) -> None:
        """Give each a moment to save its episode, and leave none running."""
        with self._lock:
            self._is_closed = True
        give_up_s = time.monotonic() + SAVING_S
        try:
            for worker in self._all:
                assert worker.stdin
                with suppress(OSError):
                    worker.stdin.close()
            for worker in self._all:
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(give_up_s - time.monotonic())
        finally:
            for worker in self._all:
                end_child(worker)
            for worker in self._idle:
                assert worker.stdout
                worker.stdout.close()


def run_locally(orders: Sequence[Assignment], processes: int, done: Done) -> None:
    with ThreadPoolExecutor(processes) as threads, closing(Workers()) as workers:
        jobs = {threads.submit(workers.run, job, folder): job for job, folder in orders}
        for future in as_completed(jobs):
            done(jobs[future], future.result())
