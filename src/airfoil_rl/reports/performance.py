"""Results side by side: against their command, over pulse trains and over conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from airfoil_rl.analysis.figures import COLOURS, GOOD, INK, add_legend, can_draw, new_figure
from airfoil_rl.analysis.labels import has_only_valves
from airfoil_rl.reports.chart import (
    MOST_GROUPS_DRAWN,
    Chart,
    chart_name,
    label_axis,
    series_label,
)
from airfoil_rl.reports.comparison import Comparison, Group, Result, by_objective
from airfoil_rl.reports.measures import (
    ATTACHED,
    C_MU,
    COMMAND,
    ERROR,
    MEAN_CP,
    RESCORED_REWARD,
    Measure,
)
from airfoil_rl.task.metrics import GOOD_ATTACHED_FRACTION, GOOD_COMMAND_FRACTION

_BASELINE_MARKERS = {"off": "X", "steady": "s", "pulsed": "o", "pi": "^", "threshold": "v"}
_MOST_PERFORMANCE_ROWS = 4
_MOST_MAPS = 4
_CELL_REACH = 0.05
_MOST_NUMBERED_CELLS = 120
_MOST_CONDITION_LABELS = 30


def performance_charts(comparison: Comparison) -> Iterator[Chart]:
    # The others would sit in the corner marked "good policy".
    telling = by_objective(result for result in comparison.results if not result.problem)
    for index, results in enumerate(telling.values()):
        yield _performance_chart(chart_name("performance", index), comparison, results)


def _performance_chart(name: str, comparison: Comparison, telling: list[Result]) -> Chart:
    """A row for each rig and condition at which something was trained or has a baseline."""
    rows: dict[tuple[Any, ...], list[Result]] = {
        (result.rig, result.flow): []
        for result in telling
        if comparison.at_home(result) or not result.learned
    } or {(result.rig, result.flow): [] for result in telling}
    for result in telling:
        rows.get((result.rig, result.flow), []).append(result)
    shown = sorted(rows.values(), key=len, reverse=True)[:_MOST_PERFORMANCE_ROWS]
    objective = telling[0].objective
    cost = "air" if all(has_only_valves(each.setup.channels) for each in telling) else "command"
    figure = new_figure(
        f"Performance against {cost}", 3.2 * len(shown), (row[0].simulated for row in shown)
    )
    measures = [*objective.drawn_outcomes, objective.reward]
    grid = figure.subplots(len(shown), len(measures), squeeze=False)
    for panels, results in zip(grid, shown, strict=True):
        panels[0].set_title(comparison.condition(results[0]))
        if objective.is_attachment:
            _draw_attachment(panels, comparison, results)
        else:
            for axes, measure in zip(panels, measures, strict=True):
                axes.margins(0.08)
                _scatter(axes, comparison, results, COMMAND, measure)
    add_legend(figure, list(grid.flat))
    caption = (
        "Up and to the left is better."
        if objective.is_attachment
        else f"The task is to {objective.words}."
    ) + (
        " Filled marks are learned policies and hollow ones are baselines; bars are 95% "
        "intervals over seeds."
    )
    if len(rows) > len(shown):
        caption += f" The {len(rows) - len(shown)} other conditions are in the table of results."
    return Chart(name, caption, figure, [each.record() for row in shown for each in row])


def _draw_attachment(panels: Sequence[Axes], comparison: Comparison, results: list[Result]) -> None:
    left, right = panels
    corner, good_height = (0, GOOD_ATTACHED_FRACTION), 1 - GOOD_ATTACHED_FRACTION
    style: dict[str, Any] = {"color": GOOD, "alpha": 0.2, "lw": 0, "label": "good policy"}
    left.add_patch(Rectangle(corner, GOOD_COMMAND_FRACTION, good_height, **style))
    _scatter(left, comparison, results, COMMAND, ATTACHED)
    threshold_cp = results[0].setup.task.threshold_cp
    assert threshold_cp is not None
    right.axhline(threshold_cp, color=INK, ls="--", lw=0.8, label="attached above this")
    right.margins(0.08)
    air = C_MU if all(each.estimates[C_MU.name] for each in results) else COMMAND
    _scatter(right, comparison, results, air, MEAN_CP)


def _scatter(
    axes: Axes, comparison: Comparison, results: list[Result], x: Measure, y: Measure
) -> None:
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
        measures = first.objective.outcomes[0], first.objective.reward
        for axes, measure in zip(panels, measures, strict=True):
            _draw_map(axes, cells, measure)
        panels[0].set_ylabel("Duty")
        records = [
            {"frequency_hz": frequency_hz, "duty": duty} | result.record()
            for (frequency_hz, duty), result in sorted(cells.items())
        ]
        caption = "Open-loop pulse trains. The frame marks the best."
        if driven := first.trial.controller.get("actuators"):
            caption += f" They drive {driven}."
        yield Chart(f"pulse-map-{number}", caption, figure, records)


def _draw_map(axes: Axes, cells: dict[tuple[float, float], Result], measure: Measure) -> None:
    """In whole ticks each frequency has its own duties, so each column is divided by itself."""
    frequencies_hz = sorted({frequency_hz for frequency_hz, _ in cells})
    best = min(cells.values(), key=lambda result: result.shortfall)
    known = [each.mean for cell in cells.values() if (each := cell.estimates[measure.name])]
    is_share = measure in (ATTACHED, RESCORED_REWARD)
    low, high = (0, 1) if is_share or not known else (min(known), max(known))
    span = high - low or 1
    for column, frequency_hz in enumerate(frequencies_hz):
        duties = np.array(sorted(duty for each_hz, duty in cells if each_hz == frequency_hz))
        results = [cells[frequency_hz, duty] for duty in duties]
        values = np.array([result.mean(measure) for result in results])
        middles = (duties[1:] + duties[:-1]) / 2
        edges = np.array([duties[0] - _CELL_REACH, *middles, duties[-1] + _CELL_REACH])
        sides = column - 0.5, column + 0.5
        mesh = axes.pcolormesh(sides, edges, values[:, None], cmap="Blues", ec="white", lw=0.5)
        mesh.set_clim(low, low + 1.2 * span)
        for row, (duty, value) in enumerate(zip(duties, values, strict=True)):
            if len(cells) <= _MOST_NUMBERED_CELLS:
                text = format(value, "z" + measure.format)
                colour = "white" if value > low + 0.7 * span else INK
                axes.text(column, duty, text, ha="center", va="center", size=7.5, color=colour)
            if results[row] is best:
                corner, height = (sides[0], edges[row]), edges[row + 1] - edges[row]
                axes.add_patch(
                    Rectangle(corner, 1, height, fc="none", ec=COLOURS[4], lw=2, zorder=3)
                )
    if len(cells) > _MOST_NUMBERED_CELLS:
        axes.figure.colorbar(mesh, boundaries=np.linspace(low, low + span, 21))
    axes.set_xticks(range(len(frequencies_hz)), [f"{each:.3g}" for each in frequencies_hz])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Frequency (Hz)", title=measure.axis_label)
    axes.grid(False)


def generalisation_charts(comparison: Comparison) -> Iterator[Chart]:
    by_policy = defaultdict(list)
    for result in comparison.results:
        if result.learned and result.group.index < MOST_GROUPS_DRAWN:
            key = result.objective, result.group, result.controller, result.changes
            by_policy[key].append(result)
    comparable = defaultdict(list)
    for (objective, *_), results in by_policy.items():
        if len(results) > 1:
            comparable[objective].append(results)
    for index, series in enumerate(comparable.values()):
        yield _generalisation_chart(chart_name("generalisation", index), comparison, series)


def _generalisation_chart(name: str, comparison: Comparison, series: list[list[Result]]) -> Chart:
    everything = sorted(
        (result for results in series for result in results),
        key=lambda result: (result.rig, result.flow.aoa_deg, result.flow.speed_mps),
    )
    conditions = list(dict.fromkeys(map(comparison.condition, everything)))
    objective = everything[0].objective
    measures = [*objective.drawn_outcomes, COMMAND]
    if not objective.is_attachment:
        measures.append(objective.reward)
    if any(result.estimates[ERROR.name] for result in everything):
        measures.append(ERROR)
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
    names = conditions if crowded else [each.replace(", ", "\n") for each in conditions]
    panels[-1].set_xticks(range(0, len(names), every), names[::every], rotation=90 * crowded)
    panels[-1].set_xlim(-0.5, len(conditions) - 0.5)
    add_legend(figure, panels)
    caption = "Frozen policies at other conditions and rigs; bars are 95% intervals over seeds."
    return Chart(name, caption, figure, [result.record() for result in everything])


def _estimates(results: Sequence[Result], measure: Measure) -> Any:
    """Means and margins, with NaN for what is unknown."""
    return np.array([each.estimates[measure.name] or (None, None) for each in results], float).T
