"""One episode's main signal and commands against time."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from airfoil_rl.analysis.figures import (
    COLOURS,
    INK,
    MUTED,
    add_legend,
    drawn_channels,
    house_style,
    new_figure,
)
from airfoil_rl.analysis.labels import command_label, reference_level, signal_label
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.rows import Floats

_DETAIL_S = 0.5


def episode_time_s(episode: Episode) -> NDArray[np.float64]:
    """The time of each row since control began."""
    ticks = np.arange(len(episode.rows), dtype=np.float64) - episode.lead_in_ticks
    return ticks / episode.metadata.setup.rate_hz


@house_style()
def trace_figure(
    episode: Episode,
    policy_commands: Floats | None = None,
    *,
    subject: str = "",
    detail: bool = False,
) -> Figure:
    """The whole episode; with `detail`, beside a close view of its end.

    `policy_commands`, active ticks × actuators, are drawn over the logged ones.
    """
    metadata, setup, rows = episode.metadata, episode.metadata.setup, episode.rows
    channels, column = (
        drawn_channels(setup.channels),
        setup.channels.columns[setup.task.main_signal],
    )
    count = len(channels.actuators)
    heights_in = [2.16, *[1.44 if count == 1 else 0.85] * count]
    title = f"{subject or metadata.kind}: episode {metadata.number}, {metadata.flow}"
    figure = new_figure(
        title if episode.complete else f"{title}, INCOMPLETE", sum(heights_in), [setup.simulated]
    )
    views = [slice(None), slice(-setup.window_ticks(_DETAIL_S) - 1, -1)][: 1 + detail]
    ratios = {"height_ratios": heights_in, "width_ratios": (3, 1)[: len(views)]}
    grid = figure.subplots(
        1 + count, len(views), sharex="col", sharey="row", squeeze=False, gridspec_kw=ratios
    )
    time_s, level = episode_time_s(episode), reference_level(setup.task)
    for (top, *below), view in zip(grid.T, views, strict=True):
        top.plot(time_s[view], rows["signal"][view, column], color=COLOURS[0], linewidth=0.9)
        if level is not None:
            top.axhline(level, color=INK, linestyle="--", linewidth=0.8)
        for axes, commands in zip(below, rows["command"][view].T, strict=True):
            axes.step(
                time_s[view], commands, where="post", color=COLOURS[1], lw=0.7, label="logged"
            )
        below[-1].set_xlabel("Time (s)")
    for axes in grid.flat:
        axes.margins(x=0)
    for axes in grid[:, 0]:
        axes.axvspan(time_s[0], 0, color=MUTED, alpha=0.12, linewidth=0)
    grid[0, 0].set_ylabel(signal_label(channels.signals[column]))
    for axes, actuator in zip(grid[1:, 0], channels.actuators, strict=True):
        margin = 0.05 * (actuator.max - actuator.min)
        axes.set_ylim(actuator.min - margin, actuator.max + margin)
        # A name can be longer than one of several panels is high.
        across = {"rotation": 0, "ha": "right", "va": "center"} if count > 1 else {}
        axes.set(ylabel=command_label(actuator, channels))
        axes.yaxis.label.set(**across)
    if policy_commands is not None:
        active_s = time_s[episode.lead_in_ticks : -1]
        for axes, requests in zip(grid[1:, 0], policy_commands.T, strict=True):
            axes.step(active_s, requests, where="post", color=COLOURS[2], lw=0.8, label="policy")
        add_legend(figure, [grid[-1, 0]])
    return figure
