"""Writes the page, with every figure as PDF and every table as CSV beside it."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from airfoil_rl.analysis.figures import house_style, origin
from airfoil_rl.reports import performance, signals
from airfoil_rl.reports.chart import DISPLAYS, MOST_GROUPS_DRAWN, Chart
from airfoil_rl.reports.comparison import Comparison, Group
from airfoil_rl.reports.learning import learning_charts
from airfoil_rl.reports.run_summary import COMMON_AIR_PENALTY, LEARNING_KINDS, RESULT_KINDS
from airfoil_rl.reports.settings import differences, in_words, settings
from airfoil_rl.reports.timing import timing_charts
from airfoil_rl.storage.provenance import code_version
from airfoil_rl.storage.tables import write_csv

PAGE_NAME = "index.html"
SCORED_KINDS = (*LEARNING_KINDS, *RESULT_KINDS)


@house_style()
def write_page(comparison: Comparison, folder: Path) -> None:
    examples = list(signals.examples(comparison))
    charts = {
        "air": performance.air_charts(comparison),
        "maps": performance.map_charts(comparison),
        "learning": learning_charts(comparison),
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

    groups, foremost = comparison.groups, list(_foremost(comparison))
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["shown"] = lambda value, spec: format(value, spec).replace("-", "−")
    page = environment.get_template("page.html").render(
        comparison=comparison,
        origin=origin(comparison.simulated),
        figures={name: list(_saved(each, folder)) for name, each in charts.items()},
        groups=list(map(_overview, groups, differences([settings(g.config) for g in groups]))),
        rigs=list(map(in_words, differences(comparison.rigs))),
        results=results,
        foremost=[record for record, ahead in zip(results, foremost, strict=True) if ahead],
        others=[record for record, ahead in zip(results, foremost, strict=True) if not ahead],
        displays={
            name: display
            for name, display in DISPLAYS.items()
            if any(result[name] is not None for result in results)
        },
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
        one_criterion=len({(g.config.reward.tap, g.config.reward.threshold_cp) for g in groups})
        < 2,
        air_penalty=COMMON_AIR_PENALTY,
        most_groups=MOST_GROUPS_DRAWN,
        most_examples=signals.MOST_EXAMPLES,
        made=f"{datetime.now():%Y-%m-%d %H:%M}",
        version=code_version(),
    )
    (folder / PAGE_NAME).write_text(page, encoding="utf-8", errors="replace")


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


def _foremost(comparison: Comparison) -> Iterator[bool]:
    """For each result, whether it is a policy or the best of its kind of baseline."""
    seen = set()
    for result in comparison.results:
        family = result.group, result.rig, result.flow, result.trial.controller.get("kind")
        yield result.learned or family not in seen
        seen.add(family)


def _overview(group: Group, distinct: dict[str, str]) -> dict[str, Any]:
    entries = [entry for run in group.runs for entry in run.entries]
    return {
        "group": group,
        "origin": origin(entry.metadata.config.rig.simulated for entry in entries),
        "distinct": in_words({k: v for k, v in distinct.items() if not k.startswith("rig.")}),
        "kinds": Counter(entry.metadata.kind for entry in entries),
        "entries": entries,
    }


def _episodes(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for group in comparison.groups:
        for run in group.runs:
            for entry in run.entries:
                label = entry.metadata
                yield {
                    "group": group.key,
                    "run": run.name,
                    "seed": label.config.seed,
                    "episode": label.number,
                    "kind": label.kind,
                    "controller": in_words(label.controller),
                    "simulated": label.config.rig.simulated,
                    "complete": entry.complete,
                    "stop_reason": entry.stop_reason,
                    "problem": entry.problem,
                    "started_at": label.started_at,
                    **label.flow.model_dump(),
                    "tunnel_s": entry.tunnel_s,
                    **entry.measures,
                    "ticks": entry.ticks,
                    "missed_deadlines": entry.missed_deadlines,
                    "invalid_ticks": entry.invalid_ticks,
                }


def _notes(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for run in comparison.runs:
        for entry in run.entries:
            for note in entry.notes:
                yield {"run": run.name, "episode": entry.metadata.number, **note._asdict()}
