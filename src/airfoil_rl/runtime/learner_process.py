"""The learner process: rows in, weights out."""

import os
import signal
import time

from airfoil_rl.runtime.children import as_report, on_parent_death, receive_setup
from airfoil_rl.runtime.learner import FEED_S, SLOW_LEARNER_S, Learner
from airfoil_rl.runtime.shared_memory import SharedMemory

NICENESS = 5


def serve(learner: Learner, shared: SharedMemory) -> None:
    request, asked_s = None, 0.0
    while True:
        # Before the rows, so that a checkpoint includes all that was logged when it was asked for.
        if not request:
            request, asked_s = shared.checkpoint_requests.take(), time.monotonic()
        if len(rows := shared.learner_rows.take()):
            learner.feed(rows)
        is_overdue = request and time.monotonic() - asked_s > SLOW_LEARNER_S
        if not is_overdue and learner.work():
            shared.updates.put(learner.policy())
        elif request:
            (path,), request = request, None
            if path:
                learner.save(path)
            shared.checkpoints.put(learner.policy())
        else:
            time.sleep(FEED_S / 2)


def main() -> None:
    config, make_learner, handle = receive_setup()
    on_parent_death(lambda: os._exit(1))
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    shared = SharedMemory(config, handle)
    try:
        serve(make_learner(), shared)
    except Exception as error:
        shared.learner_reports.put(as_report(error, "learner"))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    main()
