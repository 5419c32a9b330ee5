"""What each input read with the actuators at rest, and the faults that any sensor can have."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from airfoil_rl.bringup.inputs import InputChannel, all_readings, rig_inputs
from airfoil_rl.rig.hardware.devices import Finding
from airfoil_rl.settings import Config
from airfoil_rl.task.rows import Rows
from airfoil_rl.task.signal_check import signal_problem

ReadableRange = tuple[float, float]

# Attached flow sucks this hard at the front taps.
STRONGEST_SUCTION_CP = -2
WIDEST_RANGE_Q = 100
NOISY_CP = 0.1
NOISY_RANGE_SHARE = 0.1
NOTABLE_OFFSET_CP = 0.02
# A signal with no known scale is compared with this many times its own noise.
BEYOND_NOISE = 3
MOST_BAD_SHARE = 0.02


@dataclass(frozen=True)
class InputSummary:
    """Values are in the input's own unit, less its zero."""

    input: InputChannel
    mean: float
    noise: float
    """Standard deviation, the flow's own fluctuations included."""
    lowest: float
    highest: float
    cp: float
    """NaN unless it is a tap or the pitot."""
    bad_share: float = 0
    readable: ReadableRange | None = None
    """What the sensor can read, if known."""

    @property
    def name(self) -> str:
        return self.input.label

    @property
    def is_off_zero(self) -> bool:
        if self.input.has_cp:
            return abs(self.cp) > NOTABLE_OFFSET_CP
        return abs(self.mean) > BEYOND_NOISE * self.noise


def summarise_inputs(
    rows: Rows, config: Config, ranges: Mapping[str, ReadableRange]
) -> list[InputSummary]:
    read = rows[rows["skipped"] == 0]
    q_pa = float(np.median(rows["q_pa"]))
    summaries = []
    for each, readings in zip(rig_inputs(config), all_readings(read, config).T, strict=True):
        good = readings[np.isfinite(readings)]
        seen = good if len(good) else np.array([math.nan])
        summaries.append(
            InputSummary(
                each,
                mean=float(seen.mean()),
                noise=float(seen.std()),
                lowest=float(seen.min()),
                highest=float(seen.max()),
                cp=float(seen.mean()) / q_pa if each.has_cp else math.nan,
                bad_share=1 - len(good) / max(len(readings), 1),
                readable=None if each.is_pitot else ranges.get(each.name),
            )
        )
    return summaries


def sensor_findings(summary: InputSummary, config: Config, offset: float = 0) -> Iterator[Finding]:
    """What holds with the wind on or off. `offset` is the zero that was subtracted."""
    if summary.bad_share:
        yield Finding(
            "error" if summary.bad_share > MOST_BAD_SHARE else "warning",
            f"{summary.bad_share:.1%} of its samples were bad. {config.rig.remedies.bad_samples}",
        )
    q_pa = config.flow.q_pa
    if summary.input.has_cp and summary.noise > NOISY_CP * q_pa * max(1, abs(summary.cp)):
        yield Finding("warning", f"its noise is {summary.noise / q_pa:.2f} in Cp.")
    if summary.readable and summary.input.is_tap:
        yield from _tap_range_findings(summary.input, *summary.readable, q_pa)
    elif summary.readable:
        low, high = summary.readable
        if (share := summary.noise / (high - low)) > NOISY_RANGE_SHARE:
            yield Finding("warning", f"its noise is {share:.0%} of its sensor's range.")
        for end, gap in (
            (low, summary.lowest + offset - low),
            (high, high - summary.highest - offset),
        ):
            if gap < BEYOND_NOISE * summary.noise:
                text = f"it comes close to the end of its range, {summary.input.amount(end)}."
                yield Finding("warning", text)


def frozen_finding(summary: InputSummary, config: Config) -> Finding | None:
    """In the wind, a real sensor shows some noise."""
    if not (summary.lowest == summary.highest and config.rig.devices and config.limits.frozen_s):
        return None
    # A further term of the reward may be a flow meter, which reads 0 with its valve shut.
    must_move = config.reward.names if summary.mean else config.reward.names[:1]
    if summary.input.has_cp or summary.input.name in must_move:
        return Finding("error", "it is frozen at one value, which can end a run.")
    return Finding("warning", "it never changed. It is frozen, unless what it measures is steady.")


def sampling_problem(rows: Rows, channel: InputChannel, config: Config) -> str:
    """Whether this input is clipped or stale, by the rule that would stop a run."""
    alone = rows.copy()
    alone["reading"][:, np.arange(rows["reading"].shape[1]) != channel.column] = math.nan
    if not channel.is_pitot:
        alone["pitot_pa"] = math.nan
    return signal_problem(alone, config.setup)


def wind_off_findings(summary: InputSummary) -> Iterator[Finding]:
    channel = summary.input
    if channel.has_zero and summary.is_off_zero:
        size = f"{summary.cp:+.2f} in Cp" if channel.has_cp else channel.amount(summary.mean, "+")
        yield Finding("warning", f"it reads {size} with the wind off, so it needs a new zero.")


def _tap_range_findings(
    tap: InputChannel, low_pa: float, high_pa: float, q_pa: float
) -> Iterator[Finding]:
    if low_pa >= 0 and tap.is_upper_tap:
        yield Finding(
            "error",
            "a gauge sensor cannot read suction this way round. Move the tube to its other port "
            "and set `sign: -1`, or fit a differential one.",
        )
    elif low_pa >= 0:
        text = "a gauge sensor cannot read suction, which the lower surface can have too."
        yield Finding("warning", text)
    elif tap.is_upper_tap and low_pa > (needed_pa := STRONGEST_SUCTION_CP * q_pa):
        text = f"its range ends at {low_pa:.0f} Pa, and attached flow may reach {needed_pa:.0f}."
        yield Finding("warning", text)
    elif not tap.is_upper_tap and high_pa < q_pa:
        text = f"its range ends at {high_pa:.0f} Pa, and the lower surface may reach {q_pa:.0f}."
        yield Finding("warning", text)
    elif high_pa - low_pa > 2 * WIDEST_RANGE_Q * q_pa:
        text = f"its range is {-low_pa / q_pa:.0f} times q, so its zero will drift by much of Cp."
        yield Finding("warning", text)
