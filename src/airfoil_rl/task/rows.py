"""The tick row: the one record from which logs, learning and displays all derive.

Row t holds the pressures read at tick t and the command applied just after.
"""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]
Floats = NDArray[np.float32]


class Stage(IntEnum):
    """Where in an episode a row lies."""

    IDLE = 0
    LEAD_IN = 1
    ACTIVE = 2
    CLOSING = 3


# name: (type, unit, meaning)
COLUMNS = {
    "tick": ("i8", "", "ticks since the rig opened"),
    "time_s": ("f8", "s", "when the tick began, since the rig opened"),
    "stage": ("u1", "", "1 lead-in, 2 active, 3 closing reading"),
    "pressure_pa": ("f4", "Pa", "tap pressures less their zero; NaN where none was read"),
    "cp": ("f4", "1", "pressure coefficients; a bad sample repeats the last good one"),
    "pitot_pa": ("f4", "Pa", "pitot pressure less its zero; NaN if none was read"),
    "q_pa": ("f4", "Pa", "dynamic pressure that gave cp: measured with a pitot, else nominal"),
    "temperature_c": ("f4", "degC", "sensor temperature; NaN if the sensors give none"),
    "requested_volts": ("f4", "V", "the controller's request"),
    "volts": ("f4", "V", "the command applied after this tick's reading, within the limits"),
    "policy_version": (
        "i4",
        "",
        "version of the weights that acted, or a Gymnasium step",
    ),
    "valid": ("u1", "", "1 if the reading was good and the write confirmed"),
    "paused": ("u1", "", "1 if the operator had paused the run, with the valve shut"),
    "skipped": ("u1", "", "1 if a stall left the tick out; its row repeats the latched command"),
    "missed": ("u1", "", "1 if skipped, begun over half a period late, or finished too late"),
    "late_s": ("f4", "s", "from the tick's deadline to its beginning"),
    "read_s": ("f4", "s", "time taken to read the sensors"),
    "latency_s": ("f4", "s", "from the end of the read to the end of the write"),
}
PER_TAP = ("pressure_pa", "cp")
SHUT_SHARE = 0.01


@cache
def row_dtype(tap_count: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            (name, f"<{kind}", (tap_count,) if name in PER_TAP else ())
            for name, (kind, _, _) in COLUMNS.items()
        ]
    )


def usable(rows: Rows) -> NDArray[np.bool_]:
    """Which rows may be learned from or scored."""
    return np.asarray((rows["valid"] == 1) & (rows["paused"] == 0))


def is_shut(rows: Rows, max_volts: float) -> NDArray[np.bool_]:
    """Which commands are 0 V, or as near to it as a policy comes."""
    return np.asarray(rows["volts"] <= SHUT_SHARE * max_volts)


def latest(earlier: Rows, newer: Rows, count: int) -> Rows:
    """The last `count` rows of the two together."""
    # As bytes, since numpy joins structured arrays field by field.
    return np.frombuffer(b"".join((earlier.data, newer.tobytes())), newer.dtype)[-count:]
