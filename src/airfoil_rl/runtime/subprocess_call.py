"""A long calculation on another core. multiprocessing would import the user's script again."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from airfoil_rl.errors import AirfoilError
from airfoil_rl.runtime.children import (
    as_report,
    end_child,
    on_parent_death,
    receive_setup,
    start_child,
)

Result = TypeVar("Result")


@contextmanager
def subprocess_call(job: Callable[[], Result], name: str) -> Iterator[Callable[[], Result]]:
    """Start the job in a process that ends with the block. Yields a call that waits for it."""
    # As bytes, so that we do not wait here while the child imports what the job needs.
    child = start_child(__name__, (pickle.dumps(job), name), replies=True)
    assert child.stdout
    replies = child.stdout

    def wait() -> Result:
        try:
            outcome: Result | AirfoilError = pickle.load(replies)
        except (EOFError, pickle.UnpicklingError):
            raise AirfoilError(f"The process of the {name} died; out of memory?") from None
        if isinstance(outcome, AirfoilError):
            raise outcome
        return outcome

    with replies:
        try:
            yield wait
        finally:
            end_child(child)


def main() -> None:
    job, name = receive_setup()
    on_parent_death(lambda: os._exit(1))
    try:
        outcome = pickle.loads(job)()
    except Exception as error:
        outcome = as_report(error, name)
    sys.stdout.buffer.write(pickle.dumps(outcome))


if __name__ == "__main__":
    main()
