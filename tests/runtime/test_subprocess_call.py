import os
import time
from functools import partial

import psutil
import pytest

from airfoil_rl.errors import AirfoilError
from airfoil_rl.runtime.subprocess_call import subprocess_call


def test_the_result_comes_from_another_process():
    with subprocess_call(os.getpid, "job") as result:
        pid = result()
    assert pid != os.getpid() and not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    ("job", "words"),
    [(partial(int, "x"), "fit failed: ValueError"), (partial(os._exit, 1), "fit died")],
)
def test_a_failure_is_named(job, words):
    with subprocess_call(job, "fit") as result, pytest.raises(AirfoilError, match=words):
        result()


def test_leaving_early_ends_the_job():
    before = set(psutil.Process().children())
    with subprocess_call(partial(time.sleep, 3600), "job"):
        (child,) = set(psutil.Process().children()) - before
    assert not child.is_running()
