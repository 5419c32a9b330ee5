"""How punctual the loop was."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import FormatStrFormatter, NullLocator

from airfoil_rl.analysis.figures import add_legend, new_figure
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart
from airfoil_rl.reports.comparison import Comparison
from airfoil_rl.reports.run_summary import TIMED_COLUMNS, TIMING_EDGES_S

_TITLES = ("Late start (ms)", "Reading the sensors (ms)", "From reading to writing (ms)")


def timing_charts(comparison: Comparison) -> Iterator[Chart]:
    series = {
        (group, simulated): np.sum(counts, axis=0)
        for group in comparison.groups[:MOST_GROUPS_DRAWN]
        for simulated in (False, True)
        if (counts := [run.timing[simulated] for run in group.runs if simulated in run.timing])
    }
    if not series:
        return
    figure = new_figure("Loop timing", 2.8, (simulated for _, simulated in series))
    panels = figure.subplots(1, len(TIMED_COLUMNS), sharex=True, sharey=True)
    edges_ms, records = 1000 * TIMING_EDGES_S[1:-1], []
    for (group, simulated), counts in series.items():
        at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        shares = at_least[:, 1:] / at_least[:, :1].clip(1)
        for axes, column, share in zip(panels, TIMED_COLUMNS, shares, strict=True):
            label, reached = comparison.marked(group.label, simulated), share > 0
            style = "--" if simulated and len(comparison.simulated) > 1 else "-"
            axes.plot(edges_ms[reached], share[reached], style, color=group.colour, label=label)
            axes.axvline(1000 / group.setup.rate_hz, color=group.colour, ls=":", lw=1)
            records += [
                {"group": group.key, "runs": group.name, "simulated": simulated}
                | {"column": column, "at_least_ms": edge_ms, "share_of_ticks": value}
                for edge_ms, value in zip(edges_ms[reached], share[reached], strict=True)
            ]
    panels[0].set(xscale="log", yscale="log", ylabel="Share of ticks at least this long")
    for axes, title in zip(panels, _TITLES, strict=True):
        axes.set_xlabel(title)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FormatStrFormatter("%g"))
            axis.set_minor_locator(NullLocator())
    add_legend(figure, panels)
    caption = "All ticks that ran on the wall clock. The dotted line is one period of the loop."
    yield Chart("timing", caption, figure, records)
