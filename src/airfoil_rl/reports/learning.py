"""The learning curve."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from airfoil_rl.analysis.figures import add_legend, new_figure
from airfoil_rl.analysis.statistics import estimate
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart, label_axis
from airfoil_rl.reports.comparison import Comparison, Group, estimate_columns
from airfoil_rl.reports.run_summary import LEARNING_KINDS, MEASURES, Entry

_DASHES = ("-", "--", ":", "-.")


def learning_charts(comparison: Comparison) -> Iterator[Chart]:
    curves = {group: points for group in comparison.groups if (points := learning_curve(group))}
    if not curves:
        return
    records = [point for points in curves.values() for point in points]
    measures = ["rescored_reward", "attached_fraction", "command_fraction"]
    if any(point["error_p95"] is not None for point in records):
        measures.append("error_p95")
    figure = new_figure("Learning", 3, (point["simulated"] for point in records))
    panels = figure.subplots(1, len(measures), sharex=True)
    for group, points in list(curves.items())[:MOST_GROUPS_DRAWN]:
        label = comparison.marked(group.label, group.config.rig.simulated)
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
    yield Chart("learning", caption, figure, records)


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
            "simulated": group.config.rig.simulated,
            "kind": kind,
            "condition": str(flow),
            "exploring_episodes": explored,
            "tunnel_s": sum(tunnel_s for tunnel_s, _ in seeds) / len(seeds),
            "seeds": len(seeds),
            **estimate_columns(
                {name: estimate(entry.measures[name] for _, entry in seeds) for name in MEASURES}
            ),
        }
        for (explored, kind, flow, _), seeds in sorted(steps.items(), key=lambda step: step[0][0])
    ]


def _columns(points: list[dict[str, Any]], measure: str) -> Any:
    keys = "tunnel_s", measure, f"{measure}_ci95"
    return np.array([[point[key] for point in points] for key in keys], dtype=float)
