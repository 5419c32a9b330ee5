"""A figure of the report with its data, and how each measure is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from airfoil_rl.analysis.figures import COLOURS, can_draw
from airfoil_rl.reports.comparison import POLICY, Result, shortened

MOST_GROUPS_DRAWN = len(COLOURS)


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its PDF and CSV files."""
    caption: str
    figure: Figure
    records: Sequence[Mapping[str, Any]]
    """What it draws. Each has the key `simulated`."""


class Display(NamedTuple):
    heading: str
    format: str


DISPLAYS = {
    "attached_fraction": Display("Attached", ".1%"),
    "command_fraction": Display("Command", ".1%"),
    "air_fraction": Display("Air", ".1%"),
    "c_mu": Display("Cμ", ".2%"),
    "mean_cp": Display("Mean Cp", ".3f"),
    "error_p95": Display("Error p95", ".3f"),
    "rescored_reward": Display("Re-scored reward", ".3f"),
    "valid_fraction": Display("Valid ticks", ".1%"),
}


def label_axis(axes: Axes, which: str, measure: str) -> None:
    """Call it after plotting. An interval may run off the axis where no value could lie."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text(DISPLAYS[measure].heading)
    if DISPLAYS[measure].format.endswith("%"):
        axis.set_major_formatter(PercentFormatter(1))
    low, high = axes.get_xlim() if which == "x" else axes.get_ylim()
    if measure.endswith("_fraction"):
        low, high = -0.04, 1.04
    elif measure == "rescored_reward":
        low, high = max(low, -0.15), min(high, 1.04)
    elif measure != "mean_cp":
        low, high = -0.04 * high, 1.06 * high
    axes.set(**{f"{which}lim": (low, high)})


def series_label(result: Result) -> str:
    """Its group, and what sets it apart from that group's policy as trained."""
    parts = [result.group.label]
    if result.controller != POLICY:
        parts.append(result.controller)
    if result.changes:
        parts.append(result.changes)
    return ", ".join([parts[0], *(shortened(part) for part in parts[1:] if can_draw(part))])
