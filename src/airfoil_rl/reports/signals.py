"""A close look at each group's leading result: its traces, spectra and pressures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from airfoil_rl.analysis.figures import MUTED, add_legend, new_figure
from airfoil_rl.analysis.spectra import Spectrum, amplitude_spectrum, f_plus
from airfoil_rl.analysis.statistics import estimate
from airfoil_rl.analysis.traces import episode_time_s, trace_figure
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart, series_label
from airfoil_rl.reports.comparison import Comparison, Group, Result, estimate_columns
from airfoil_rl.reports.run_summary import LEARNING_KINDS, RESULT_KINDS, RunSummary
from airfoil_rl.settings import SETTLING_S
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode

MOST_EXAMPLES = 6
_MOST_TRACE_TICKS = 20_000


class Example(NamedTuple):
    group: Group
    run: RunSummary
    label: str
    episode: Episode

    def record(self) -> dict[str, Any]:
        label = self.episode.metadata
        return {
            "group": self.group.key,
            "run": self.run.name,
            "episode": label.number,
            "simulated": label.config.rig.simulated,
        }


def leading_results(comparison: Comparison) -> dict[Group, Result]:
    """Each group's policy as trained, or else its best baseline."""
    leaders: dict[Group, Result] = {}
    for result in comparison.results:
        leaders.setdefault(result.group, result)
    return leaders


def examples(comparison: Comparison) -> Iterator[Example]:
    """An episode of each group's first seed; with no result yet, the last that it logged."""
    leaders = leading_results(comparison)
    for group in comparison.groups[:MOST_EXAMPLES]:
        if result := leaders.get(group):
            run, pool = next(iter(result.pools.items()))
            entry, label = pool.example, series_label(result)
        else:
            run, kinds = group.runs[0], LEARNING_KINDS + RESULT_KINDS
            usable = [
                each for each in run.entries if each.scored_ticks and each.metadata.kind in kinds
            ]
            if not usable:
                continue
            entry = usable[-1]
            label = f"{group.label}, {entry.metadata.kind}"
        yield Example(group, run, label, read_episode(entry.path, weights=False))


def trace_charts(shown: list[Example]) -> Iterator[Chart]:
    for example in shown:
        whole, source = example.episode, example.record()
        cut = max(0, whole.lead_in_ticks - _MOST_TRACE_TICKS // 2)
        rows = whole.rows[cut : cut + _MOST_TRACE_TICKS]
        episode = replace(whole, rows=rows, lead_in_ticks=whole.lead_in_ticks - cut)
        taps = [f"cp_{tap:g}" for tap in episode.metadata.taps]
        records = [
            source
            | {"time_s": time_s, "volts": row["volts"], "valid": int(row["valid"])}
            | dict(zip(taps, row["cp"], strict=True))
            for time_s, row in zip(episode_time_s(episode), rows, strict=True)
        ]
        caption = (
            f"{example.run.name}, {episode.metadata.kind} episode {episode.metadata.number}, "
            "with its end enlarged. Shaded is the rest before it; dashed is the threshold or "
            "target."
        )
        if len(rows) < len(whole.rows):
            caption += f" Only {len(rows):,} of its {len(whole.rows):,} ticks are shown."
        figure = trace_figure(episode, example.label, detail=True)
        yield Chart(f"trace-{example.group.key}", caption, figure, records)


def spectra_of(episode: Episode) -> tuple[Spectrum, Spectrum]:
    """Of the command, and of Cp at the reward's tap, once control has settled."""
    config = episode.metadata.config
    rows = episode.active[config.loop.ticks(SETTLING_S) :]
    cp = rows["cp"][:, config.reward_column]
    rate_hz = config.loop.rate_hz
    return amplitude_spectrum(rows["volts"], rate_hz), amplitude_spectrum(cp, rate_hz)


def spectrum_charts(comparison: Comparison, shown: list[Example]) -> Iterator[Chart]:
    if not shown:
        return
    simulated = [example.episode.metadata.config.rig.simulated for example in shown]
    figure = new_figure("Spectra", 0.4 + 2.1 * len(shown), simulated)
    grid = figure.subplots(len(shown), 2, squeeze=False)
    records = []
    for panels, example, is_simulated in zip(grid, shown, simulated, strict=True):
        label = example.episode.metadata
        chord_m, speed_mps = label.config.wing.chord_m, label.flow.speed_mps
        per_hz = f_plus(1.0, chord_m, speed_mps)
        volts, cp = spectra_of(example.episode)
        names = "Command amplitude (V)", f"Cp amplitude at x/c {label.config.reward.tap:g}"
        for axes, spectrum, name in zip(panels, (volts, cp), names, strict=True):
            axes.plot(spectrum.frequency_hz, spectrum.amplitude, color=example.group.colour, lw=0.9)
            top = 1.3 * spectrum.amplitude.max() if spectrum.peak else 1
            axes.set(xlabel="Frequency (Hz)", ylabel=name, ylim=(0, top))
            axes.set_xlim(0, label.config.loop.rate_hz / 2)
            scales = partial(np.multiply, per_hz), partial(np.multiply, 1 / per_hz)
            axes.secondary_xaxis("top", functions=scales).set_xlabel("F⁺", loc="right", labelpad=2)
            words = f"mean {spectrum.mean:.3g}".replace("-", "−")
            if peak := spectrum.peak:
                words += (
                    f"; peak at {peak.frequency_hz:.1f} Hz, F⁺ {peak.frequency_hz * per_hz:.2f}"
                )
            axes.text(0.02, 0.96, words, transform=axes.transAxes, va="top")
        panels[0].set_title(comparison.marked(example.label, is_simulated))
        source = example.record()
        records += [
            source
            | {"frequency_hz": hz, "f_plus": hz * per_hz, "volts_amplitude": a, "cp_amplitude": b}
            for hz, a, b in zip(volts.frequency_hz, volts.amplitude, cp.amplitude, strict=True)
        ]
    caption = "Of the same episodes. A sine of amplitude A reads A; F⁺ is f·c/U."
    yield Chart("spectra", caption, figure, records)


def chord_charts(comparison: Comparison) -> Iterator[Chart]:
    leaders = list(leading_results(comparison).values())[:MOST_GROUPS_DRAWN]
    if not leaders:
        return
    figure = new_figure("Pressure along the chord", 3.2, (each.simulated for each in leaders))
    axes, records = figure.subplots(), []

    def draw(result: Result, label: str, controller: str, seeds: list[Any], **style: Any) -> None:
        taps = sorted(zip(result.trial.config.rig.tap_positions, np.transpose(seeds), strict=True))
        points = [
            {"group": result.group.key, "runs": result.group.name, "controller": controller}
            | {"condition": comparison.condition(result), "simulated": result.simulated}
            | {"x_over_c": tap, **estimate_columns({"cp": estimate(values)})}
            for tap, values in taps
        ]
        columns = [[point[key] for point in points] for key in ("x_over_c", "cp", "cp_ci95")]
        label = f"{label}, {comparison.condition(result)}"
        x_over_c, cp, margin = np.array(columns, dtype=float)
        axes.errorbar(x_over_c, cp, margin, fmt="none", ecolor=style["color"], lw=0.8)
        axes.plot(x_over_c, cp, marker="o", label=label, **style)
        records.extend(points)

    for result in leaders:
        seeds = [pool.tap_cp for pool in result.pools.values()]
        draw(result, series_label(result), result.controller, seeds, color=result.group.colour)
    for result in {(each.rig, each.flow): each for each in reversed(leaders)}.values():
        rests = (
            [entry.rest_cp for entry in pool.entries if entry.rest_cp is not None]
            for pool in result.pools.values()
        )
        if seeds := [np.mean(each, axis=0) for each in rests if each]:
            draw(result, "valve shut", "valve shut", seeds, color=MUTED, linestyle="--")
    axes.set(xlabel="x/c", ylabel="Mean Cp, suction upwards", xlim=(0, 1))
    axes.invert_yaxis()
    add_legend(figure, [axes])
    caption = (
        "Separated flow is nearly flat; attached flow recovers towards the trailing edge. "
        "“Valve shut” is from the end of the rests before these episodes."
    )
    yield Chart("chord", caption, figure, records)
