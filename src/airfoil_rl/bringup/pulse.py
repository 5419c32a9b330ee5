"""How the pressures answer a step of the valve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from airfoil_rl.bringup.channels import Values, all_readings_pa, good_readings_pa
from airfoil_rl.rig.hardware.devices import Finding
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.remedies import remedies

BASELINE_S = 0.3
LEAST_CHANGE_CP = 0.05


@dataclass(frozen=True)
class PulseResponse:
    """Times run from the command to the first reading that shows it, so they are whole ticks."""

    tap: float
    """The scored tap if it responded, or else the one that responded most."""
    change_pa: float
    delay_s: float | None
    """Until a tenth of the change, or until it stands out of the noise; None if it never does."""
    rise_s: float | None
    """Until nine tenths of the change."""
    blown_cp: Values
    """At every tap, late in the pulse."""


def pulse_response(episodes: Sequence[Episode]) -> PulseResponse:
    """From the mean of several pulses, each an episode."""
    config = episodes[0].metadata.config
    taps, ticks = config.rig.tap_positions, len(episodes[0].active)
    baseline_ticks = max(config.loop.ticks(BASELINE_S), 2)
    rests = [each.rows[: each.lead_in_ticks][-baseline_ticks:] for each in episodes]
    # Full command, or what the limits let through of it.
    plateaus = [
        each.active[each.active["volts"] == each.active["volts"].max()] for each in episodes
    ]
    rest_pa, blown_pa = (
        good_readings_pa(np.concatenate(parts), config)[:, : len(taps)]
        for parts in (rests, [rows[len(rows) // 2 :] for rows in plateaus])
    )
    change_pa = blown_pa.mean(axis=0) - rest_pa.mean(axis=0)
    noise_pa = 3 * rest_pa.std(axis=0) / np.sqrt(len(episodes))
    strength = abs(change_pa) / np.maximum(noise_pa, LEAST_CHANGE_CP * config.flow.q_pa)
    scored = config.reward_column
    column = scored if strength[scored] > 1 else int(strength.argmax())

    traces = np.array([all_readings_pa(each.active, config)[:ticks, column] for each in episodes])
    mean_pa = np.ma.masked_invalid(traces).mean(axis=0).filled(np.nan)
    moved_pa = (mean_pa - rest_pa[:, column].mean()) * np.sign(change_pa[column])

    def time_to(share: float) -> float | None:
        beyond = moved_pa > max(share * abs(change_pa[column]), noise_pa[column])
        # Row 0 is read before the command; and a lone sample beyond may be noise.
        lasting = np.flatnonzero(beyond[1:-1] & beyond[2:]) + 1
        responds = strength[column] > 1 and len(lasting)
        return int(lasting[0]) / config.loop.rate_hz if responds else None

    blown_cp = blown_pa.mean(axis=0) / float(np.median(episodes[-1].active["q_pa"]))
    return PulseResponse(
        taps[column], float(change_pa[column]), time_to(0.1), time_to(0.9), blown_cp
    )


def pulse_findings(response: PulseResponse, config: Config, wind_on: bool) -> Iterator[Finding]:
    reward, task, remedy = config.reward, config.task, remedies(config)
    blown_cp = response.blown_cp[config.reward_column]
    if response.delay_s is None:
        if wind_on and blown_cp > reward.threshold_cp:
            yield Finding("warning", "The flow is attached anyway, so the pulses showed nothing.")
            return
        if wind_on:
            causes = f"{remedy.no_jet} Or the jet is too weak here. {remedy.weak_jet}"
        elif config.rig.devices:
            causes = f"With the wind off, a tap's tube must be held in the jet. {remedy.no_jet}"
        else:
            causes = "A model's taps feel the jet only in the wind, so leave out --wind-off."
        yield Finding("error", f"No tap felt the valve. {causes}")
        return
    if response.delay_s > (memory_s := task.history_ticks / task.rate_hz):
        yield Finding(
            "warning",
            f"The delay is longer than the {memory_s * 1000:.0f} ms that the policy sees. "
            f"{remedy.slow_answer}, or raise observation.history_steps.",
        )
    if wind_on and blown_cp <= reward.threshold_cp:
        yield Finding(
            "warning",
            f"Steady full blowing leaves Cp at x/c {reward.tap:g} at {blown_cp:.2f}, below "
            f"{reward.threshold_cp:g}. Pulses may still attach the flow. {remedy.weak_jet}",
        )
