"""A close look at each group's leading result: its traces, spectra and pressures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from airfoil_rl.analysis.figures import COLOURS, MUTED, add_legend, drawn_channels, new_figure
from airfoil_rl.analysis.labels import formatted, reference_level, rest_label, with_unit
from airfoil_rl.analysis.spectra import Spectrum, amplitude_spectrum, f_plus
from airfoil_rl.analysis.statistics import estimate
from airfoil_rl.analysis.traces import episode_time_s, trace_figure
from airfoil_rl.reports.chart import MOST_GROUPS_DRAWN, Chart, series_label
from airfoil_rl.reports.comparison import Comparison, Group, Result, estimate_columns, shortened
from airfoil_rl.reports.run_summary import LEARNING_KINDS, RESULT_KINDS, RunSummary
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.task.channels import Channels, Signal

MOST_EXAMPLES = 6
_MOST_TRACE_TICKS = 20_000
_SURFACES: dict[str, tuple[dict[str, Any], str]] = {
    "upper": ({"marker": "o"}, ""),
    "lower": ({"marker": "v", "markerfacecolor": "white"}, ", lower surface"),
}


class Example(NamedTuple):
    group: Group
    run: RunSummary
    label: str
    episode: Episode

    def record(self) -> dict[str, Any]:
        metadata = self.episode.metadata
        return {
            "group": self.group.key,
            "run": self.run.name,
            "episode": metadata.number,
            "simulated": metadata.setup.simulated,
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
        setup = episode.metadata.setup
        commands, signals = _column_names(setup.channels)
        records = [
            source
            | {"time_s": time_s}
            | dict(zip(commands, row["command"], strict=True))
            | {"valid": int(row["valid"])}
            | dict(zip(signals, row["signal"], strict=True))
            for time_s, row in zip(episode_time_s(episode), rows, strict=True)
        ]
        caption = (
            f"{example.run.name}, {episode.metadata.kind} episode {episode.metadata.number}, "
            "with its end enlarged. Shaded is the rest before it"
        )
        has_level = reference_level(setup.task) is not None
        caption += "; dashed is the threshold or target." if has_level else "."
        if len(rows) < len(whole.rows):
            caption += f" Only {len(rows):,} of its {len(whole.rows):,} ticks are shown."
        figure = trace_figure(episode, subject=example.label, detail=True)
        yield Chart(f"trace-{example.group.key}", caption, figure, records)


def _column_names(channels: Channels) -> tuple[list[str], list[str]]:
    """Of the commands and the signals. A prefix keeps users' names from hiding other columns."""
    commands = [f"actuators.{each.name}" for each in channels.actuators]
    signals = ["signals." * (not each.is_plain_tap) + each.name for each in channels.signals]
    return ["volts"] if channels.is_one_valve else commands, signals


def spectrum_charts(comparison: Comparison, shown: list[Example]) -> Iterator[Chart]:
    if not shown:
        return
    simulated = [example.episode.metadata.setup.simulated for example in shown]
    figure = new_figure("Spectra", 0.4 + 2.1 * len(shown), simulated)
    grid = figure.subplots(len(shown), 2, squeeze=False)
    records = []
    for (left, right), example, is_simulated in zip(grid, shown, simulated, strict=True):
        left.set_title(comparison.marked(example.label, is_simulated))
        records += _draw_spectra(left, right, example)
    caption = "Of the same episodes. A sine of amplitude A reads A; F⁺ is f·c/U."
    yield Chart("spectra", caption, figure, records)


def _draw_spectra(left: Axes, right: Axes, example: Example) -> list[dict[str, Any]]:
    """Of the commands and of the main signal, once control has settled. Returns their data."""
    metadata, setup = example.episode.metadata, example.episode.metadata.setup
    rows = example.episode.active[setup.settling_ticks :]
    channels, column = (
        drawn_channels(setup.channels),
        setup.channels.columns[setup.task.main_signal],
    )
    commands = [amplitude_spectrum(each, setup.rate_hz) for each in rows["command"].T]
    main = amplitude_spectrum(rows["signal"][:, column], setup.rate_hz)
    per_hz = f_plus(1.0, setup.wing.chord_m, metadata.flow.speed_mps)

    signal, units = channels.signals[column], {each.unit for each in channels.actuators}
    left.set_ylabel(with_unit("Command amplitude", min(units) if len(units) == 1 else "own units"))
    right.set_ylabel(
        f"Cp amplitude at x/c {signal.x_over_c:g}"
        if signal.is_plain_tap
        else with_unit(f"{signal.name} amplitude", signal.unit)
    )
    for axes, spectra in ((left, commands), (right, [main])):
        top = max(1.3 * each.amplitude.max() if each.peak else 0 for each in spectra)
        axes.set(xlabel="Frequency (Hz)", xlim=(0, setup.rate_hz / 2), ylim=(0, top or 1))
        scales = partial(np.multiply, per_hz), partial(np.multiply, 1 / per_hz)
        axes.secondary_xaxis("top", functions=scales).set_xlabel("F⁺", loc="right", labelpad=2)
    _draw_spectrum(right, main, per_hz, example.group.colour)
    if len(commands) == 1:
        _draw_spectrum(left, commands[0], per_hz, example.group.colour)
    else:
        lines = [
            left.plot(each.frequency_hz, each.amplitude, color=colour, lw=0.9)[0]
            for each, colour in zip(commands, COLOURS, strict=False)
        ]
        names = [shortened(each.name) for each in channels.actuators]
        columns = max(1, 60 // (max(map(len, names)) + 5))
        left.legend(lines, names, loc="upper left", ncols=columns, fontsize=7.5, handlelength=1)
        left.set_ylim(top=left.get_ylim()[1] * 1.2 ** ((len(names) - 1) // columns))

    keys, signal_keys = _column_names(setup.channels)
    keys.append("cp" if column == setup.scored_column else signal_keys[column])
    source = example.record()
    amplitudes = np.transpose([each.amplitude for each in (*commands, main)])
    return [
        source
        | {"frequency_hz": hz, "f_plus": hz * per_hz}
        | {f"{key}_amplitude": value for key, value in zip(keys, values, strict=True)}
        for hz, values in zip(main.frequency_hz, amplitudes, strict=True)
    ]


def _draw_spectrum(axes: Axes, spectrum: Spectrum, f_plus_per_hz: float, colour: str) -> None:
    axes.plot(spectrum.frequency_hz, spectrum.amplitude, color=colour, lw=0.9)
    words = f"mean {formatted(spectrum.mean, '.3g')}".replace("-", "−")
    if peak := spectrum.peak:
        words += f"; peak at {peak.frequency_hz:.1f} Hz, F⁺ {peak.frequency_hz * f_plus_per_hz:.2f}"
    axes.text(0.02, 0.96, words, transform=axes.transAxes, va="top")


def chord_charts(comparison: Comparison) -> Iterator[Chart]:
    leaders = [each for each in leading_results(comparison).values() if _taps(each)]
    if not (leaders := leaders[:MOST_GROUPS_DRAWN]):
        return
    figure = new_figure("Pressure along the chord", 3.2, (each.simulated for each in leaders))
    axes, records = figure.subplots(), []

    def draw(result: Result, label: str, controller: str, seeds: list[Any], **style: Any) -> None:
        points = [
            {"group": result.group.key, "runs": result.group.name, "controller": controller}
            | {"condition": comparison.condition(result), "simulated": result.simulated}
            | {"x_over_c": tap.x_over_c, **estimate_columns({"cp": estimate(values)})}
            | {"surface": tap.surface}
            for tap, values in zip(_taps(result), np.transpose(seeds), strict=True)
        ]
        points.sort(key=itemgetter("x_over_c"))
        label = f"{label}, {comparison.condition(result)}"
        for surface, (marker, remark) in _SURFACES.items():
            if own := [point for point in points if point["surface"] == surface]:
                values = map(itemgetter("x_over_c", "cp", "cp_ci95"), own)
                x_over_c, cp, margin = np.array(list(values), dtype=float).T
                axes.errorbar(x_over_c, cp, margin, fmt="none", ecolor=style["color"], lw=0.8)
                axes.plot(x_over_c, cp, label=label + remark, **marker, **style)
                records.extend(own)

    for result in leaders:
        seeds = [pool.tap_cp for pool in result.pools.values()]
        draw(result, series_label(result), result.controller, seeds, color=result.group.colour)
    for result in {(each.rig, each.flow): each for each in reversed(leaders)}.values():
        rests = (
            [entry.rest_cp for entry in pool.entries if entry.rest_cp is not None]
            for pool in result.pools.values()
        )
        if seeds := [np.mean(each, axis=0) for each in rests if each]:
            words = rest_label(result.setup.channels)
            draw(result, words, words, seeds, color=MUTED, linestyle="--")
    axes.set(xlabel="x/c", ylabel="Mean Cp, suction upwards", xlim=(0, 1))
    axes.invert_yaxis()
    add_legend(figure, [axes])
    caption = (
        "Separated flow is nearly flat; attached flow recovers towards the trailing edge. "
        "Dashed lines are from the end of the rests before these episodes."
    )
    yield Chart("chord", caption, figure, records)


def _taps(result: Result) -> list[Signal]:
    return [each for each in result.setup.channels.signals if each.is_tap]
