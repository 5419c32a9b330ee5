"""The learner process: rows in, weights out."""

import os
import signal
import time

from airfoil_rl.runtime.board import Board
from airfoil_rl.runtime.children import as_report, on_parent_death, receive_setup
from airfoil_rl.runtime.learner import FEED_S, SLOW_LEARNER_S, Learner

NICENESS = 5


def serve(learner: Learner, board: Board) -> None:
    request, asked_s = None, 0.0
    while True:
        # Before the rows, so that a checkpoint includes all that was logged when it was asked for.
        if not request:
            request, asked_s = board.checkpoint_requests.take(), time.monotonic()
        if len(rows := board.learner_rows.take()):
            learner.feed(rows)
        is_overdue = request and time.monotonic() - asked_s > SLOW_LEARNER_S
        if not is_overdue and learner.work():
            board.updates.put(learner.policy())
        elif request:
            (path,), request = request, None
            if path:
                learner.save(path)
            board.checkpoints.put(learner.policy())
        else:
            time.sleep(FEED_S / 2)


def main() -> None:
    config, make_learner, handle = receive_setup()
    on_parent_death(lambda: os._exit(1))
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    board = Board(config, handle)
    try:
        serve(make_learner(), board)
    except Exception as error:
        board.learner_reports.put(as_report(error, "learner"))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    main()
