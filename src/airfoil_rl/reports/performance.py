"""Results side by side: against the air that they use, over pulse trains and over conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from airfoil_rl.analysis.figures import COLOURS, GOOD, INK, add_legend, can_draw, new_figure
from airfoil_rl.reports.chart import (
    DISPLAYS,
    MOST_GROUPS_DRAWN,
    Chart,
    label_axis,
    series_label,
)
from airfoil_rl.reports.comparison import Comparison, Group, Result
from airfoil_rl.task.metrics import GOOD_ATTACHED_FRACTION, GOOD_COMMAND_FRACTION

_BASELINE_MARKERS = {"off": "X", "steady": "s", "pulsed": "o", "pi": "^", "threshold": "v"}
_MOST_CONDITIONS_AGAINST_AIR = 4
_MOST_MAPS = 4
_CELL_REACH = 0.05
_MOST_NUMBERED_CELLS = 120
_MOST_CONDITION_LABELS = 30


def air_charts(comparison: Comparison) -> Iterator[Chart]:
    """A row for each rig and condition at which something was trained or has a baseline."""
    # The others would sit in the corner marked "good policy".
    telling = [result for result in comparison.results if not result.problem]
    rows: dict[tuple[Any, ...], list[Result]] = {
        (result.rig, result.flow): []
        for result in telling
        if comparison.at_home(result) or not result.learned
    } or {(result.rig, result.flow): [] for result in telling}
    for result in telling:
        rows.get((result.rig, result.flow), []).append(result)
    shown = sorted(rows.values(), key=len, reverse=True)[:_MOST_CONDITIONS_AGAINST_AIR]
    if not shown:
        return
    figure = new_figure(
        "Performance against air", 3.2 * len(shown), (row[0].simulated for row in shown)
    )
    grid = figure.subplots(len(shown), 2, squeeze=False)
    for (left, right), results in zip(grid, shown, strict=True):
        left.set_title(comparison.condition(results[0]))
        good_height = 1 - GOOD_ATTACHED_FRACTION
        corner = (0, GOOD_ATTACHED_FRACTION)
        style: dict[str, Any] = {"color": GOOD, "alpha": 0.2, "lw": 0, "label": "good policy"}
        left.add_patch(Rectangle(corner, GOOD_COMMAND_FRACTION, good_height, **style))
        air = "c_mu" if all(each.estimates["c_mu"] for each in results) else "command_fraction"
        _scatter(left, comparison, results, "command_fraction", "attached_fraction")
        threshold_cp = results[0].trial.config.reward.threshold_cp
        right.axhline(threshold_cp, color=INK, ls="--", lw=0.8, label="attached above this")
        right.margins(0.08)
        _scatter(right, comparison, results, air, "mean_cp")
    add_legend(figure, list(grid.flat))
    caption = (
        "Up and to the left is better. Filled marks are learned policies and hollow ones are "
        "baselines; bars are 95% intervals over seeds."
    )
    if len(rows) > len(shown):
        caption += f" The {len(rows) - len(shown)} other conditions are in the table of results."
    yield Chart("performance", caption, figure, [each.record() for row in shown for each in row])


def _scatter(axes: Axes, comparison: Comparison, results: list[Result], x: str, y: str) -> None:
    series = defaultdict(list)
    for result in results:
        kind = str(result.trial.controller.get("kind"))
        baseline = f"{result.group.label}, {kind if can_draw(kind) else 'baseline'}"
        if result.group.index < MOST_GROUPS_DRAWN:
            label = series_label(result) if result.learned else baseline
            series[comparison.marked(label, result.simulated), kind].append(result)
    shapes: dict[Group, Iterator[str]] = defaultdict(lambda: cycle("Dp*h<>"))
    for (label, kind), members in series.items():
        first, colour = members[0], members[0].group.colour
        (xs, x_margins), (ys, y_margins) = _estimates(members, x), _estimates(members, y)
        axes.errorbar(xs, ys, y_margins, x_margins, "none", ecolor=colour, lw=0.8, alpha=0.6)
        axes.plot(
            xs,
            ys,
            next(shapes[first.group]) if first.learned else _BASELINE_MARKERS.get(kind, "P"),
            color=colour,
            markerfacecolor=colour if first.learned else "none",
            markersize=7 if first.learned else 5.5,
            zorder=4 if first.learned else 3,
            label=label,
        )
    label_axis(axes, "x", x)
    label_axis(axes, "y", y)


def map_charts(comparison: Comparison) -> Iterator[Chart]:
    maps: dict[tuple[Any, ...], dict[tuple[float, float], Result]] = defaultdict(dict)
    for result in comparison.results:
        rest = result.trial.controller
        if rest.get("kind") == "pulsed":
            cell = rest.pop("frequency_hz"), rest.pop("duty")
            maps[result.group, result.rig, result.flow, result.changes, str(rest)][cell] = result
    full = [
        cells
        for cells in maps.values()
        if all(len({*axis}) > 1 for axis in zip(*cells, strict=True))
    ]
    for number, cells in enumerate(full[:_MOST_MAPS], 1):
        first = next(iter(cells.values()))
        title = f"Pulse trains: {first.group.label}, {comparison.condition(first)}"
        figure = new_figure(title, 3.3, [first.simulated])
        panels = figure.subplots(1, 2, sharey=True)
        for axes, measure in zip(panels, ("attached_fraction", "rescored_reward"), strict=True):
            _draw_map(axes, cells, measure)
        panels[0].set_ylabel("Duty")
        records = [
            {"frequency_hz": frequency_hz, "duty": duty} | result.record()
            for (frequency_hz, duty), result in sorted(cells.items())
        ]
        caption = "Open-loop pulse trains. The frame marks the best."
        yield Chart(f"pulse-map-{number}", caption, figure, records)


def _draw_map(axes: Axes, cells: dict[tuple[float, float], Result], measure: str) -> None:
    """In whole ticks each frequency has its own duties, so each column is divided by itself."""
    frequencies_hz = sorted({frequency_hz for frequency_hz, _ in cells})
    best = min(cells.values(), key=lambda result: result.shortfall)
    for column, frequency_hz in enumerate(frequencies_hz):
        duties = np.array(sorted(duty for each_hz, duty in cells if each_hz == frequency_hz))
        results = [cells[frequency_hz, duty] for duty in duties]
        values = np.array([result.mean(measure) for result in results])
        middles = (duties[1:] + duties[:-1]) / 2
        edges = np.array([duties[0] - _CELL_REACH, *middles, duties[-1] + _CELL_REACH])
        sides = column - 0.5, column + 0.5
        mesh = axes.pcolormesh(sides, edges, values[:, None], cmap="Blues", ec="white", lw=0.5)
        mesh.set_clim(0, 1.2)
        for row, (duty, value) in enumerate(zip(duties, values, strict=True)):
            if len(cells) <= _MOST_NUMBERED_CELLS:
                text = format(value, "z" + DISPLAYS[measure].format)
                colour = "white" if value > 0.7 else INK
                axes.text(column, duty, text, ha="center", va="center", size=7.5, color=colour)
            if results[row] is best:
                corner, height = (sides[0], edges[row]), edges[row + 1] - edges[row]
                axes.add_patch(
                    Rectangle(corner, 1, height, fc="none", ec=COLOURS[4], lw=2, zorder=3)
                )
    if len(cells) > _MOST_NUMBERED_CELLS:
        axes.figure.colorbar(mesh, boundaries=np.linspace(0, 1, 21))
    axes.set_xticks(range(len(frequencies_hz)), [f"{each:.3g}" for each in frequencies_hz])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Frequency (Hz)", title=DISPLAYS[measure].heading)
    axes.grid(False)


def generalisation_charts(comparison: Comparison) -> Iterator[Chart]:
    by_policy = defaultdict(list)
    for result in comparison.results:
        if result.learned and result.group.index < MOST_GROUPS_DRAWN:
            by_policy[result.group, result.controller, result.changes].append(result)
    series = [results for results in by_policy.values() if len(results) > 1]
    if not series:
        return
    everything = sorted(
        (result for results in series for result in results),
        key=lambda result: (result.rig, result.flow.aoa_deg, result.flow.speed_mps),
    )
    conditions = list(dict.fromkeys(map(comparison.condition, everything)))
    measures = ["attached_fraction", "command_fraction"]
    if any(result.estimates["error_p95"] for result in everything):
        measures.append("error_p95")
    simulated = (result.simulated for result in everything)
    figure = new_figure("Generalisation", 0.6 + 1.4 * len(measures), simulated)
    panels = figure.subplots(len(measures), sharex=True)
    for axes, measure in zip(panels, measures, strict=True):
        for index, results in enumerate(series):
            shift = 0.6 * ((index + 0.5) / len(series) - 0.5)
            at = np.array([conditions.index(comparison.condition(r)) for r in results]) + shift
            means, margins = _estimates(results, measure)
            colour, label = results[0].group.colour, series_label(results[0])
            axes.errorbar(at, means, margins, fmt="none", ecolor=colour, lw=0.8)
            axes.plot(at, means, "osD^v"[index % 5], color=colour, markersize=6, label=label)
            home = [comparison.at_home(result) for result in results]
            (rings,) = axes.plot(at[home], means[home], "o", ms=12, mfc="none", color=INK)
            rings.set(label="as trained", clip_on=False, in_layout=False)
        label_axis(axes, "y", measure)
    every = -(-len(conditions) // _MOST_CONDITION_LABELS)
    crowded = len(conditions) > 10
    names = conditions if crowded else [name.replace(", ", "\n") for name in conditions]
    panels[-1].set_xticks(range(0, len(names), every), names[::every], rotation=90 * crowded)
    panels[-1].set_xlim(-0.5, len(conditions) - 0.5)
    add_legend(figure, panels)
    caption = "Frozen policies at other conditions and rigs; bars are 95% intervals over seeds."
    yield Chart("generalisation", caption, figure, [result.record() for result in everything])


def _estimates(results: Sequence[Result], measure: str) -> Any:
    """Means and margins, with NaN for what is unknown."""
    return np.array([each.estimates[measure] or (None, None) for each in results], dtype=float).T
