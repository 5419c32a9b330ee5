"""Each channel's health, and the wiring mistakes that the pressures give away.

The limits are our choices, for taps on the upper surface of a wing near or past stall.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from airfoil_rl.bringup.channels import PITOT, Values, all_readings_pa, channel_names
from airfoil_rl.rig.hardware.devices import Finding
from airfoil_rl.settings import Config
from airfoil_rl.task.advice import CLEAR_SIGNAL
from airfoil_rl.task.flow_check import HIGHEST_CP, LIFTING_DEG, LOWEST_CP, LOWEST_REAR_CP, REAR_X
from airfoil_rl.task.misreading import misreading
from airfoil_rl.task.remedies import remedies
from airfoil_rl.task.rows import Rows

Range = tuple[float, float] | None

# Behind the suction peak, even attached flow stays above this. Ten times a stall's Cp does not.
# Attached flow sucks this hard at the front taps.
STRONGEST_SUCTION_CP = -2
WIDEST_RANGE_Q = 100
NOISY_CP = 0.1
NOTABLE_OFFSET_CP = 0.02
MOST_BAD_SHARE = 0.02
# Ahead of this, suction need not fall towards the trailing edge.
SUCTION_PEAK_X = 0.15
DOUBTFUL_ORDER_CP, WRONG_ORDER_CP = 0.06, 0.3
LEAK_SHARE = 0.65


@dataclass(frozen=True)
class Channel:
    name: str
    x_over_c: float | None
    """None for the pitot."""
    mean_pa: float
    noise_pa: float
    """Standard deviation, the flow's own fluctuations included."""
    lowest_pa: float
    highest_pa: float
    cp: float
    bad_share: float
    range_pa: Range
    """What the sensor can read, if known."""


def measure_channels(rows: Rows, config: Config, ranges_pa: Sequence[Range]) -> list[Channel]:
    read = rows[rows["skipped"] == 0]
    q_pa = float(np.median(rows["q_pa"]))
    positions = [*config.rig.tap_positions, None]
    channels = []
    for column, readings in enumerate(all_readings_pa(read, config).T):
        good = readings[np.isfinite(readings)]
        seen = good if len(good) else np.array([math.nan])
        channels.append(
            Channel(
                channel_names(config)[column],
                positions[column],
                mean_pa=float(seen.mean()),
                noise_pa=float(seen.std()),
                lowest_pa=float(seen.min()),
                highest_pa=float(seen.max()),
                cp=float(seen.mean()) / q_pa,
                bad_share=1 - len(good) / max(len(readings), 1),
                range_pa=ranges_pa[column] if column < len(ranges_pa) else None,
            )
        )
    return channels


def sensor_findings(channel: Channel, config: Config) -> Iterator[Finding]:
    """What holds with the wind on or off."""
    q_pa = config.flow.q_pa
    if channel.bad_share:
        yield Finding(
            "error" if channel.bad_share > MOST_BAD_SHARE else "warning",
            f"{channel.bad_share:.1%} of its samples were bad. {remedies(config).bad_samples}",
        )
    if channel.noise_pa > NOISY_CP * q_pa * max(1, abs(channel.cp)):
        yield Finding("warning", f"its noise is {channel.noise_pa / q_pa:.2f} in Cp.")
    if channel.range_pa is None:
        return
    low_pa, high_pa = channel.range_pa
    if low_pa >= 0:
        yield Finding(
            "error",
            "a gauge sensor cannot read suction this way round. Move the tube to its other port "
            "and set `sign: -1`, or fit a differential one.",
        )
    elif low_pa > (needed_pa := STRONGEST_SUCTION_CP * q_pa):
        text = f"its range ends at {low_pa:.0f} Pa, and attached flow may reach {needed_pa:.0f}."
        yield Finding("warning", text)
    elif high_pa - low_pa > 2 * WIDEST_RANGE_Q * q_pa:
        text = f"its range is {-low_pa / q_pa:.0f} times q, so its zero will drift by much of Cp."
        yield Finding("warning", text)


def wind_off_findings(channel: Channel) -> Iterator[Finding]:
    if abs(channel.cp) > NOTABLE_OFFSET_CP:
        text = f"it reads {channel.cp:+.2f} in Cp with the wind off, so it needs a new zero."
        yield Finding("warning", text)


def wind_on_findings(
    channel: Channel, channels: Sequence[Channel], config: Config
) -> Iterator[Finding]:
    """What needs wind, and the valve shut."""
    remedy = remedies(config)
    lowest_cp = LOWEST_CP if (channel.x_over_c or 0) < REAR_X else LOWEST_REAR_CP
    if channel.noise_pa == 0 and config.rig.devices and config.limits.frozen_s:
        yield Finding("error", "it is frozen at one value, which can end a run.")
    elif channel.name == PITOT:
        yield from _pitot_findings(channel, channels, config)
    elif abs(channel.cp) > -lowest_cp:
        cause = _shared_misreading(channel, channels, config) or remedy.wrong_size
        yield Finding("error", f"Cp {channel.cp:+.3g} is not credible. {cause}")
    elif channel.cp > HIGHEST_CP and config.flow.aoa_deg >= LIFTING_DEG:
        text = f"Cp is {channel.cp:+.2f} where the wing sucks, so its sign is wrong."
        yield Finding("error", f"{text} {remedy.wrong_sign}")
    else:
        yield from _tube_findings(channel, channels, config)


def faint_wind(channels: Sequence[Channel], config: Config) -> str:
    """If every tap shows a clear suction that is too small for its unit: the setting to change."""
    taps = [each for each in channels if each.name != PITOT]
    scored = taps[config.reward_column]
    is_faint = all(CLEAR_SIGNAL * each.noise_pa < -each.mean_pa and each.cp > -0.1 for each in taps)
    if not (is_faint and (cause := _shared_misreading(scored, channels, config))):
        return ""
    return (
        f"Every tap reads a steady but tiny suction, as from wind in another unit: {scored.name} "
        f"has Cp {scored.cp:.2g}. {cause} If the wind is off, these are "
        "offsets; check with --wind-off."
    )


def order_findings(cp: Values, config: Config, when: str) -> Iterator[tuple[str, Finding]]:
    """Suction falls towards the trailing edge. Gives the name of each tap that is involved."""
    taps = sorted(
        (x, each)
        for x, each in zip(config.rig.tap_positions, cp.tolist(), strict=True)
        if x >= SUCTION_PEAK_X and each <= HIGHEST_CP and config.flow.aoa_deg >= LIFTING_DEG
    )
    for (fore, fore_cp), (aft, aft_cp) in pairwise(taps):
        if fore_cp - aft_cp > DOUBTFUL_ORDER_CP:
            finding = Finding(
                "error" if fore_cp - aft_cp > WRONG_ORDER_CP else "warning",
                f"{when}, x/c {fore:g} has less suction than x/c {aft:g} (Cp {fore_cp:.2f} and "
                f"{aft_cp:.2f}). {remedies(config).wrong_order}",
            )
            yield from ((f"x/c {x:g}", finding) for x in (fore, aft))


def stall_findings(cp: Values, config: Config) -> Iterator[Finding]:
    reward, scored = config.reward, cp[config.reward_column]
    if reward.threshold_cp < scored < HIGHEST_CP:
        yield Finding(
            "warning",
            f"With no blowing, Cp at x/c {reward.tap:g} is {scored:.2f}, which already counts as "
            f"attached. {remedies(config).not_stalled}",
        )


def _shared_misreading(channel: Channel, channels: Sequence[Channel], config: Config) -> str:
    """The channels share their format and scale, so one that is wrong spoils every tap."""
    taps = [each for each in channels if each.name != PITOT]
    if all(misreading(each.x_over_c, each.cp, config) for each in taps):
        return misreading(channel.x_over_c, channel.cp, config)
    return ""


def _pitot_findings(
    pitot: Channel, channels: Sequence[Channel], config: Config
) -> Iterator[Finding]:
    flow = config.flow
    speed_mps = math.sqrt(2 * abs(pitot.mean_pa) / flow.density_kg_m3)
    if cause := _shared_misreading(pitot, channels, config):
        text = f"it reads {pitot.mean_pa:.3g} Pa, but flow.speed_mps gives {flow.q_pa:.3g}."
        yield Finding("error", f"{text} {cause}")
    elif pitot.cp < -HIGHEST_CP:
        yield Finding("error", f"it reads negative. {remedies(config).wrong_sign}")
    elif abs(speed_mps / flow.speed_mps - 1) > config.limits.speed_tolerance:
        text = f"it reads {speed_mps:.1f} m/s, but flow.speed_mps is {flow.speed_mps:g}."
        yield Finding("error", text)


def _tube_findings(tap: Channel, channels: Sequence[Channel], config: Config) -> Iterator[Finding]:
    """Behind a stall the pressure is nearly level, so one weak tap stands out."""
    others = [each for each in channels if each.name not in (tap.name, PITOT)]
    if not others:
        return
    remedy = remedies(config)
    usual_pa = float(np.median([each.noise_pa for each in others]))
    weakest = max(-abs(each.cp) for each in others)
    if abs(tap.cp) < 0.1 and tap.noise_pa < usual_pa / 4:
        yield Finding("error", f"it feels no wind. {remedy.dead_tap}")
    elif weakest < config.reward.threshold_cp and abs(tap.cp) < LEAK_SHARE * -weakest:
        if tap.noise_pa < usual_pa:
            text = f"it has much less suction and ripple than the others. {remedy.weak_tap}"
            yield Finding("warning", text)
    elif tap.noise_pa < usual_pa / 4:
        yield Finding("warning", f"it has far less ripple than the others. {remedy.smooth_tap}")
