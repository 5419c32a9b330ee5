"""Twins in free run beside the logs, and the ROC curves of their forecasts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from airfoil_rl.analysis.figures import COLOURS, INK, MUTED, add_legend, house_style, new_figure
from airfoil_rl.twin.records import Logs
from airfoil_rl.twin.verification import Verification

SHOWN_S = 8


class TwinTrace(NamedTuple):
    model: str
    cp: NDArray[np.float64]


@house_style()
def twin_figure(
    logs: Logs,
    title: str,
    simulated_logs: bool,
    volts: NDArray[np.float64],
    cp: NDArray[np.float64],
    twins: Sequence[TwinTrace],
    forecasts: Mapping[float, tuple[Verification, Verification]],
) -> Figure:
    """`forecasts` has, by lead time, the chosen twin's scores and those of no change."""
    shown = slice(round(SHOWN_S * logs.task.rate_hz))
    time_s = np.arange(len(cp))[shown] / logs.task.rate_hz
    figure = new_figure(title, 3.8, [simulated_logs, True])
    axes = figure.subplot_mosaic("cr;vr", width_ratios=(3, 1), height_ratios=(3, 1))
    axes["c"].plot(time_s, cp[shown], color=MUTED, linewidth=0.8, label="logged")
    for (model, free_cp), colour in zip(twins, COLOURS, strict=False):
        label = f"{model} twin, free run"
        axes["c"].plot(time_s, free_cp[shown], color=colour, linewidth=0.9, label=label)
    axes["c"].axhline(logs.threshold_cp, color=INK, linestyle="--", linewidth=0.8)
    axes["c"].set_ylabel(f"Cp at x/c {logs.tap:g}")
    add_legend(figure, [axes["c"]])
    axes["v"].sharex(axes["c"])
    axes["v"].step(time_s, volts[shown], where="post", color=INK, linewidth=0.6)
    axes["v"].set(xlabel="Held-out time (s)", ylabel="Command (V)")

    for index, (lead_s, (forecast, no_change)) in enumerate(forecasts.items()):
        if forecast.roc:
            colour = COLOURS[index + 2]
            axes["r"].plot(*np.transpose(forecast.roc), color=colour, label=f"{lead_s * 1000:g} ms")
            axes["r"].plot(*np.transpose(no_change.roc), color=colour, linestyle=":")
            axes["r"].legend(title="Lead time", loc="lower right")
    axes["r"].set(
        title="Chosen twin; no change dotted", xlabel="False-alarm rate", ylabel="Hit rate"
    )
    return figure
