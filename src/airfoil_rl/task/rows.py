"""The tick row: the one record from which logs, learning and displays all derive.

Row t holds the signals read at tick t and the commands applied just after.
"""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.task.channels import Channels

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
    "reading": ("f4", "", "readings less their zero, a tap's in Pa; NaN where none was read"),
    "signal": ("f4", "", "as the controller saw them: a bad sample repeats the last good one"),
    "signal_valid": ("u1", "", "1 if that sample was good"),
    "pitot_pa": ("f4", "Pa", "pitot pressure less its zero; NaN if none was read"),
    "q_pa": ("f4", "Pa", "dynamic pressure that gave cp: measured with a pitot, else nominal"),
    "temperature_c": ("f4", "degC", "sensor temperature; NaN if the sensors give none"),
    "requested": ("f4", "", "the controller's request"),
    "command": ("f4", "", "the command applied after this tick's reading, within the limits"),
    "policy_version": (
        "i4",
        "",
        "version of the weights that acted, or a Gymnasium step",
    ),
    "valid": ("u1", "", "1 if every signal was good and every write confirmed"),
    "paused": ("u1", "", "1 if the operator had paused the run, with the valve shut"),
    "skipped": ("u1", "", "1 if a stall left the tick out; its row repeats the latched command"),
    "missed": ("u1", "", "1 if skipped, begun over half a period late, or finished too late"),
    "late_s": ("f4", "s", "from the tick's deadline to its beginning"),
    "read_s": ("f4", "s", "time taken to read the sensors"),
    "latency_s": ("f4", "s", "from the end of the read to the end of the write"),
    "ticks_left": ("f4", "", "active ticks that the episode still needs after this one"),
}
PER_SIGNAL, PER_ACTUATOR = ("reading", "signal", "signal_valid"), ("requested", "command")
AT_REST_SHARE = 0.01
LARGEST_SIGNAL = 1e9


def row_dtype(channels: Channels) -> np.dtype[np.void]:
    return _row_dtype(len(channels.signals), len(channels.actuators))


@cache
def _row_dtype(signals: int, actuators: int) -> np.dtype[np.void]:
    shapes = dict.fromkeys(PER_SIGNAL, (signals,)) | dict.fromkeys(PER_ACTUATOR, (actuators,))
    return np.dtype(
        [(name, f"<{kind}", shapes.get(name, ())) for name, (kind, _, _) in COLUMNS.items()]
    )


def usable(rows: Rows) -> NDArray[np.bool_]:
    """Which rows may be learned from or scored."""
    return np.asarray((rows["valid"] == 1) & (rows["paused"] == 0))


def efforts(rows: Rows, channels: Channels) -> NDArray[np.float64]:
    """Ticks × actuators: the distance from the safe value, as a share of the full command."""
    reaches = np.array([each.reach for each in channels.actuators])
    return np.asarray(abs(rows["command"] - np.array(channels.safe, np.float32)) / reaches)


def at_rest(rows: Rows, channels: Channels) -> bool:
    """Whether every command is at its safe value, or as near to it as a policy comes."""
    return bool((efforts(rows, channels) <= AT_REST_SHARE).all())


def latest(earlier: Rows, newer: Rows, count: int) -> Rows:
    """The last `count` rows of the two together."""
    # As bytes, since numpy joins structured arrays field by field.
    return np.frombuffer(b"".join((earlier.data, newer.tobytes())), newer.dtype)[-count:]
