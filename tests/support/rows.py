"""Made-up rows, and controllers whose commands are known in advance."""

import numpy as np

from airfoil_rl.controllers.base import Controller
from airfoil_rl.task.rows import Stage, row_dtype


def make_rows(cp, volts):
    cp = np.asarray(cp, dtype=np.float32).reshape(len(volts), -1)
    rows = np.zeros(len(volts), row_dtype(cp.shape[1]))
    rows["tick"] = np.arange(len(rows))
    rows["cp"], rows["volts"], rows["valid"], rows["stage"] = cp, volts, 1, Stage.ACTIVE
    return rows


class Scripted(Controller):
    """Requests the given volts in turn, then 0 V. An exception among them is raised."""

    def __init__(self, *volts):
        self.volts = volts

    def act(self, rows, step):
        request = self.volts[step] if step < len(self.volts) else 0.0
        if isinstance(request, Exception):
            raise request
        return request

    def describe(self):
        return {"kind": "scripted"}
