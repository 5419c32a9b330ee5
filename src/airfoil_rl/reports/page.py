"""Writes the page, with every figure as PDF and every table as CSV beside it."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from airfoil_rl.analysis.figures import drawn_channels, house_style, origin
from airfoil_rl.analysis.labels import formatted
from airfoil_rl.reports import performance, signals
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart
from airfoil_rl.reports.comparison import Comparison, Group, Result, by_objective
from airfoil_rl.reports.flow_pictures import flow_charts
from airfoil_rl.reports.learning import learning_charts
from airfoil_rl.reports.measures import MEAN_REWARD, RESCORED_REWARD, Objective, actuator_shares
from airfoil_rl.reports.run_summary import COMMON_AIR_PENALTY, LEARNING_KINDS, RESULT_KINDS
from airfoil_rl.reports.settings import differences, in_words, logged_settings
from airfoil_rl.reports.timing import timing_charts
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.storage.tables import write_csv

PAGE_NAME = "index.html"
SCORED_KINDS = (*LEARNING_KINDS, *RESULT_KINDS)


@house_style()
def write_page(comparison: Comparison, folder: Path, say: Callable[[str], None]) -> None:
    examples = list(signals.examples(comparison))
    charts = {
        "performance": performance.performance_charts(comparison),
        "maps": performance.map_charts(comparison),
        "learning": learning_charts(comparison),
        "flow": flow_charts(examples, say, comparison.left_out.append),
        "traces": signals.trace_charts(examples),
        "spectra": signals.spectrum_charts(comparison, examples),
        "chord": signals.chord_charts(comparison),
        "generalisation": performance.generalisation_charts(comparison),
        "timing": timing_charts(comparison),
    }
    results = [result.record() for result in comparison.results]
    notes = list(_notes(comparison))
    write_csv(folder / "episodes.csv", _episodes(comparison))
    for name, records in {"results": results, "notes": notes}.items():
        if records:
            write_csv(folder / f"{name}.csv", records)

    groups = comparison.groups
    distinct = differences([logged_settings(group.own) for group in groups])
    tasks = [group.setup.task for group in groups]
    criteria = {(t.reward.scored_tap, t.threshold_cp) for t in tasks if t.threshold_cp is not None}
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["shown"] = _shown
    page = environment.get_template("page.html").render(
        comparison=comparison,
        origin=origin(comparison.simulated),
        figures={name: list(_saved(each, folder)) for name, each in charts.items()},
        groups=list(map(_overview, groups, distinct)),
        rigs=list(map(in_words, differences(comparison.rigs))),
        tables=[_table(*each) for each in by_objective(comparison.results).items()],
        notes=notes,
        incomplete=[
            (run, entry) for run in comparison.runs for entry in run.entries if not entry.complete
        ],
        unscored=[
            (run, entry)
            for run in comparison.runs
            for entry in run.entries
            if entry.complete and not entry.counts and entry.metadata.kind in SCORED_KINDS
        ],
        one_criterion=len(criteria) < 2,
        air_penalty=COMMON_AIR_PENALTY,
        most_groups=MOST_GROUPS_DRAWN,
        most_examples=signals.MOST_EXAMPLES,
        made=f"{datetime.now():%Y-%m-%d %H:%M}",
        version=code_version(),
    )
    (folder / PAGE_NAME).write_text(page, encoding="utf-8", errors="replace")


def _shown(value: float, spec: str) -> str:
    return formatted(value, spec).replace("-", "−")


def _saved(charts: Iterable[Chart], folder: Path) -> Iterator[dict[str, str]]:
    for chart in charts:
        svg = io.BytesIO()
        chart.figure.savefig(svg, format="svg", metadata={"Date": None})
        # The layout is now worked out, which is half the cost of saving.
        chart.figure.set_layout_engine("none")
        chart.figure.savefig(folder / f"{chart.name}.pdf")
        write_csv(folder / f"{chart.name}.csv", chart.records)
        yield {
            "name": chart.name,
            "caption": chart.caption,
            "origin": origin(record["simulated"] for record in chart.records),
            "svg_base64": base64.b64encode(svg.getvalue()).decode(),
        }


def _table(objective: Objective, results: list[Result]) -> dict[str, Any]:
    """Policies and the best of each kind of baseline are `foremost`; the others are folded away."""
    foremost: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    seen = set()
    for result in results:
        family = result.group, result.rig, result.flow, result.trial.controller.get("kind")
        (foremost if result.learned or family not in seen else others).append(result.record())
        seen.add(family)
    shares = dict.fromkeys(s for each in results for s in actuator_shares(each.setup.channels))
    rewards = {each.setup.task.reward.model_dump_json() for each in results}
    return {
        "objective": objective,
        "foremost": foremost,
        "others": others,
        "measures": [
            measure
            for measure in objective.measures
            if any(result.estimates.get(measure.name) for result in results)
        ],
        "shares": list(shares),
        "rescored": objective.reward == RESCORED_REWARD,
        "rewards_differ": objective.reward == MEAN_REWARD and len(rewards) > 1,
    }


def _overview(group: Group, distinct: dict[str, str]) -> dict[str, Any]:
    entries = [entry for run in group.runs for entry in run.entries]
    real, drawn = (
        [each.name for each in channels.signals] + [each.name for each in channels.actuators]
        for channels in (group.setup.channels, drawn_channels(group.setup.channels))
    )
    return {
        "aliases": [f"{b} is {a}" for a, b in zip(real, drawn, strict=True) if a != b],
        "group": group,
        "origin": origin(entry.metadata.setup.simulated for entry in entries),
        "distinct": in_words({k: v for k, v in distinct.items() if not k.startswith("rig.")}),
        "kinds": Counter(entry.metadata.kind for entry in entries),
        "entries": entries,
    }


def _episodes(comparison: Comparison) -> Iterator[dict[str, Any]]:
    # The first row sets the columns, so it must have those of every task.
    blank = {name: None for run in comparison.runs for e in run.entries for name in e.measures}
    for group in comparison.groups:
        for run in group.runs:
            for entry in run.entries:
                metadata = entry.metadata
                yield {
                    "group": group.key,
                    "run": run.name,
                    "seed": metadata.setup.seed,
                    "episode": metadata.number,
                    "kind": metadata.kind,
                    "controller": in_words(metadata.controller),
                    "simulated": metadata.setup.simulated,
                    "complete": entry.complete,
                    "stop_reason": entry.stop_reason,
                    "problem": entry.problem,
                    "started_at": metadata.started_at,
                    **metadata.flow.model_dump(),
                    "tunnel_s": entry.tunnel_s,
                    **blank | entry.measures,
                    "ticks": entry.ticks,
                    "missed_deadlines": entry.missed_deadlines,
                    "invalid_ticks": entry.invalid_ticks,
                }


def _notes(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for run in comparison.runs:
        for entry in run.entries:
            for note in entry.notes:
                yield {"run": run.name, "episode": entry.metadata.number, **note._asdict()}
