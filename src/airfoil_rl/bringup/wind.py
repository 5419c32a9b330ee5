"""Whether readings were taken in still air. Pressures are judged as shares of the nominal q."""

import numpy as np

from airfoil_rl.bringup.inputs import InputChannel, Values, rig_inputs
from airfoil_rl.settings import Config

# Buffeting that shows wind by itself, and the least that does so along with suction.
STRONG_BUFFET, FAINT_BUFFET = 0.01, 0.002
SUCTION = 0.25
# How far off the narrowest MS4515DO may read before it is zeroed.
OFFSET_PA = 20
UNSTEADY = 0.02
# A chance correlation stays within this many standard errors.
SIGNIFICANT = 4.5
# A signal with no known scale is judged in units of its own noise.
UNSTEADY_NOISES, DRIFT_NOISES = 2, 5
ROUNDING = 1e-9


def can_sense_wind(config: Config) -> bool:
    """Whether the rig has an input that is sure to show the wind: an upper tap or a pitot."""
    return any(each.is_upper_tap or each.is_pitot for each in rig_inputs(config))


def wind_sign(readings: Values, config: Config, *, zeroed: bool = True) -> str | None:
    """What shows wind in the readings of the taps and the pitot, if anything does."""
    q_pa, inputs, means = config.flow.q_pa, rig_inputs(config), readings.mean(axis=0)
    if inputs[-1].is_pitot and abs(abs(means[-1]) / q_pa - 1) < 0.5:
        return f"the pitot reads {means[-1]:.0f} Pa"
    buffet_pa = _buffet_pa(readings[:, [each.is_tap for each in inputs]])
    if buffet_pa > STRONG_BUFFET * q_pa:
        return f"the taps fluctuate by {buffet_pa:.1f} Pa, and not as sensor noise does"
    if not len(upper_pa := means[[each.is_upper_tap for each in inputs]]):
        return None
    is_buffeted = buffet_pa > FAINT_BUFFET * q_pa and abs(upper_pa).mean() > SUCTION * q_pa
    # Offsets scatter to both sides; a wing's upper surface sucks.
    if is_buffeted or -upper_pa.mean() > max(SUCTION * q_pa, 0 if zeroed else OFFSET_PA):
        return f"the taps read {upper_pa.mean():.0f} Pa on average"
    return None


def unsteadiness(readings: Values, config: Config) -> str | None:
    """A trend in an input that has a zero, as when the fan is still running down."""
    first, second = np.array_split(readings, 2)
    change, noise = second.mean(axis=0) - first.mean(axis=0), second.std(axis=0)
    chance = SIGNIFICANT * 2 * noise / np.sqrt(len(readings))
    if worst := _furthest(change, chance, UNSTEADY, UNSTEADY_NOISES * noise, config):
        return f"{worst.label} moved by {worst.amount(change[worst.column], '+')} while it was read"
    return None


def large_drift(drift: Values, noise: Values, config: Config) -> str | None:
    """A change since the last zero that may be the wind's load. NaN stands for no earlier zero."""
    if worst := _furthest(drift, DRIFT_NOISES * noise, SUCTION, noise, config):
        return f"{worst.label} is {worst.amount(drift[worst.column], '+')} from its last zero"
    return None


def _furthest(
    change: Values, chance: Values, least_cp: float, least_other: Values, config: Config
) -> InputChannel | None:
    """The input with a zero whose change is furthest beyond both chance and the least to count."""
    inputs = rig_inputs(config)
    least = np.where([each.has_cp for each in inputs], least_cp * config.flow.q_pa, least_other)
    excess = abs(change) / np.maximum(np.maximum(chance, least), ROUNDING)
    beyond = [each for each in inputs if each.has_zero and excess[each.column] > 1]
    return max(beyond, key=lambda each: excess[each.column], default=None)


def _buffet_pa(readings_pa: Values) -> float:
    """The size of what taps share with one another, or with their last sample.

    Sensor noise is independent in both ways, however large; a flow's fluctuations are not.
    """
    centred = readings_pa - readings_pa.mean(axis=0)
    count, spread = len(centred), centred.std(axis=0)
    together = centred.T @ centred / count
    np.fill_diagonal(together, 0)
    covariance = np.maximum(abs(together), abs(centred[1:].T @ centred[:-1] / count))
    by_chance = SIGNIFICANT * np.outer(spread, spread) / np.sqrt(count)
    return float(np.sqrt(covariance.max(initial=0, where=covariance > by_chance)))
