"""The plots and tables that a replay writes for each episode."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from airfoil_rl.logs.replay import Review
from airfoil_rl.storage.new_files import Write, write_new
from airfoil_rl.storage.tables import csv_bytes
from airfoil_rl.task.rows import COLUMNS, PER_TAP


def write_plot(review: Review, path: Path, write: Write = write_new) -> None:
    """Cp and volts against time, with any other policy's requests."""
    from airfoil_rl.analysis.figures import image_bytes
    from airfoil_rl.analysis.traces import trace_figure

    figure = trace_figure(review.episode)
    if review.policy_volts is not None:
        axes, rate_hz = figure.axes[-1], review.episode.metadata.config.loop.rate_hz
        time_s = [tick / rate_hz for tick in range(len(review.policy_volts))]
        axes.step(time_s, review.policy_volts, where="post", color="C2", linewidth=0.8)
        figure.legend(axes.lines, ["logged", "policy"], loc="outside lower right", ncols=2)
    write({path: image_bytes(figure)})


def write_ticks(review: Review, path: Path, write: Write = write_new) -> None:
    """A CSV file with one row per active tick."""
    episode = review.episode
    columns: dict[str, NDArray[Any]] = {}
    for name in COLUMNS:
        if name in PER_TAP:
            names = (f"{name}_{tap}" for tap in episode.metadata.taps)
            columns |= zip(names, episode.active[name].T, strict=True)
        else:
            columns[name] = episode.active[name]
    columns["reward"] = episode.reward
    if review.policy_volts is not None:
        columns["policy_volts"] = review.policy_volts
    origin = {"simulated": episode.metadata.config.rig.simulated}
    rows = zip(*columns.values(), strict=True)
    write({path: csv_bytes(dict(zip(columns, row, strict=True)) | origin for row in rows)})
