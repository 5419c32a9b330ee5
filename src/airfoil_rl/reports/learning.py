"""The learning curve."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from airfoil_rl.analysis.figures import add_legend, new_figure
from airfoil_rl.analysis.statistics import estimate
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart, chart_name, label_axis
from airfoil_rl.reports.comparison import Comparison, Group, estimate_columns
from airfoil_rl.reports.measures import COMMAND, ERROR, Measure, Objective
from airfoil_rl.reports.run_summary import LEARNING_KINDS, Entry

_DASHES = ("-", "--", ":", "-.")

Curves = dict[Group, list[dict[str, Any]]]


def learning_charts(comparison: Comparison) -> Iterator[Chart]:
    comparable: dict[Objective, Curves] = defaultdict(dict)
    for group in comparison.groups:
        if points := learning_curve(group):
            comparable[Objective.of(group.setup)][group] = points
    for index, (objective, curves) in enumerate(comparable.items()):
        yield _learning_chart(chart_name("learning", index), comparison, objective, curves)


def _learning_chart(
    name: str, comparison: Comparison, objective: Objective, curves: Curves
) -> Chart:
    records = [point for points in curves.values() for point in points]
    measures = [objective.reward, *objective.drawn_outcomes, COMMAND]
    if any(point[ERROR.name] is not None for point in records):
        measures.append(ERROR)
    rows = 1 if len(measures) <= 4 else 2
    figure = new_figure("Learning", 1 + 2 * rows, (point["simulated"] for point in records))
    columns = -(-len(measures) // rows)
    panels = [figure.add_subplot(rows, columns, at + 1) for at in range(len(measures))]
    for group, points in list(curves.items())[:MOST_GROUPS_DRAWN]:
        label = comparison.marked(group.label, group.setup.simulated)
        exploring = [point for point in points if point["kind"] != "test"]
        tests = defaultdict(list)
        for point in points:
            if point["kind"] == "test":
                tests[point["condition"]].append(point)
        for axes, measure in zip(panels, measures, strict=True):
            time_s, mean, _ = _columns(exploring, measure)
            axes.plot(
                time_s, mean, ".", color=group.colour, alpha=0.3, label=None if tests else label
            )
            for index, (condition, curve) in enumerate(tests.items()):
                time_s, mean, margin = _columns(curve, measure)
                axes.plot(
                    time_s,
                    mean,
                    color=group.colour,
                    marker="o" if len(curve) <= 30 else "",
                    linestyle=_DASHES[index % len(_DASHES)],
                    label=f"{label}, {condition}" if len(tests) > 1 else label,
                )
                axes.fill_between(
                    time_s, mean - margin, mean + margin, color=group.colour, alpha=0.14, lw=0
                )
    for axes, measure in zip(panels, measures, strict=True):
        axes.set(xlabel="Tunnel time (s)", xlim=(0, None))
        label_axis(axes, "y", measure)
    add_legend(figure, panels)
    caption = (
        "Lines are noise-free tests, with a band for the 95% interval over seeds; dots are "
        "exploring episodes. Tunnel time counts exploring, tests and rests."
    )
    return Chart(name, caption, figure, records)


def learning_curve(group: Group) -> list[dict[str, Any]]:
    """One point per step of the schedule, over the seeds that got that far."""
    steps: dict[tuple[Any, ...], list[tuple[float, Entry]]] = defaultdict(list)
    for run in group.runs:
        tunnel_s, explored = 0.0, 0
        seen: Counter[tuple[Any, ...]] = Counter()
        for entry in run.entries:
            kind = entry.metadata.kind
            if kind not in LEARNING_KINDS:
                continue
            tunnel_s += entry.tunnel_s
            explored += entry.complete and kind != "test"
            if entry.counts:
                step = explored, kind, entry.metadata.flow
                seen[step] += 1
                steps[*step, seen[step]].append((tunnel_s, entry))
    return [
        {
            "group": group.key,
            "runs": group.name,
            "simulated": group.setup.simulated,
            "kind": kind,
            "condition": str(flow),
            "exploring_episodes": explored,
            "tunnel_s": sum(tunnel_s for tunnel_s, _ in seeds) / len(seeds),
            "seeds": len(seeds),
            **estimate_columns(
                {
                    name: estimate(entry.measures.get(name) for _, entry in seeds)
                    for name in seeds[0][1].measures
                }
            ),
        }
        for (explored, kind, flow, _), seeds in sorted(steps.items(), key=lambda step: step[0][0])
    ]


def _columns(points: list[dict[str, Any]], measure: Measure) -> Any:
    keys = "tunnel_s", measure.name, f"{measure.name}_ci95"
    return np.array([[point.get(key) for point in points] for key in keys], dtype=float)
