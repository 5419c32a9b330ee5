"""A figure of the report with its data, and the labels of its axes and series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from airfoil_rl.analysis.figures import COLOURS, can_draw
from airfoil_rl.reports.comparison import POLICY, Result, shortened
from airfoil_rl.reports.measures import C_MU, ERROR, RESCORED_REWARD, Measure

MOST_GROUPS_DRAWN = len(COLOURS)


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its PDF and CSV files."""
    caption: str
    figure: Figure
    records: Sequence[Mapping[str, Any]]
    """What it draws. Each has the key `simulated`."""


def chart_name(stem: str, index: int) -> str:
    """Each objective gets a chart of its own: learning, learning-2 and so on."""
    return f"{stem}-{index + 1}" if index else stem


def label_axis(axes: Axes, which: str, measure: Measure) -> None:
    """Call it after plotting. An interval may run off the axis where no value could lie."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text(measure.axis_label)
    if measure.format.endswith("%"):
        axis.set_major_formatter(PercentFormatter(1))
    low, high = axes.get_xlim() if which == "x" else axes.get_ylim()
    if measure.name.endswith("_fraction"):
        low, high = -0.04, 1.04
    elif measure == RESCORED_REWARD:
        low, high = max(low, -0.15), min(high, 1.04)
    elif measure in (C_MU, ERROR):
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
