"""The process that does a simulated sweep's jobs, one after another, so that torch loads once."""

import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

from airfoil_rl.errors import Stopped
from airfoil_rl.runtime.children import as_report, receive_setup
from airfoil_rl.sweeps.job import do_job


def _listen(orders: SimpleQueue[Any]) -> None:
    """Our standard input closes when the sweep ends or dies; a run in flight is then saved."""
    try:
        while True:
            orders.put(receive_setup())
    except SystemExit:
        signal.raise_signal(signal.SIGTERM)


def _serve(replies: BinaryIO) -> NoReturn:
    orders: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    while True:
        problem = ""
        try:
            do_job(*orders.get())
        except Stopped:
            # At once: an orderly exit would wait for the listener's hold on standard input.
            os._exit(1)
        except Exception as error:
            problem = str(as_report(error, "run"))
        try:
            replies.write(pickle.dumps(problem))
        except OSError:
            os._exit(1)


if __name__ == "__main__":
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0) as pipe:
        # What a plug-in prints must not end up among the replies.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        _serve(pipe)
