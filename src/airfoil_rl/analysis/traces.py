"""One episode's Cp and volts against time."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from airfoil_rl.analysis.figures import COLOURS, INK, MUTED, house_style, new_figure
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.settings import ContinuousReward

_DETAIL_S = 0.5


def episode_time_s(episode: Episode) -> NDArray[np.float64]:
    """The time of each row since control began."""
    ticks = np.arange(len(episode.rows), dtype=np.float64) - episode.lead_in_ticks
    return ticks / episode.metadata.setup.rate_hz


@house_style()
def trace_figure(episode: Episode, subject: str = "", *, detail: bool = False) -> Figure:
    """The whole episode; with `detail`, beside a close view of its end."""
    label, config = episode.metadata, episode.metadata.config
    title = f"{subject or label.kind}: episode {label.number}, {label.flow}"
    figure = new_figure(
        title if episode.complete else f"{title}, INCOMPLETE", 3.6, [config.rig.simulated]
    )
    views = [slice(None), slice(-config.loop.ticks(_DETAIL_S) - 1, -1)][: 1 + detail]
    ratios = {"height_ratios": (3, 2), "width_ratios": (3, 1)[: len(views)]}
    grid = figure.subplots(
        2, len(views), sharex="col", sharey="row", squeeze=False, gridspec_kw=ratios
    )
    time_s, reward = episode_time_s(episode), config.reward
    cp = episode.rows["cp"][:, config.reward_column]
    level = reward.target_cp if isinstance(reward, ContinuousReward) else reward.threshold_cp
    for (cp_axes, volts_axes), view in zip(grid.T, views, strict=True):
        cp_axes.plot(time_s[view], cp[view], color=COLOURS[0], linewidth=0.9)
        cp_axes.axhline(level, color=INK, linestyle="--", linewidth=0.8)
        volts = episode.rows["volts"][view]
        volts_axes.step(time_s[view], volts, where="post", color=COLOURS[1], linewidth=0.7)
        volts_axes.set_xlabel("Time (s)")
        volts_axes.margins(x=0)
        cp_axes.margins(x=0)
    for axes in grid[:, 0]:
        axes.axvspan(time_s[0], 0, color=MUTED, alpha=0.12, linewidth=0)
    grid[0, 0].set_ylabel(f"Cp at x/c {reward.tap:g}")
    full_volts = config.limits.max_volts
    grid[1, 0].set(ylabel="Command (V)", ylim=(-0.05 * full_volts, 1.05 * full_volts))
    return figure
