"""Whether readings were taken in still air. Pressures are judged as shares of the nominal q."""

import numpy as np

from airfoil_rl.bringup.channels import Values, channel_names
from airfoil_rl.settings import Config

# Buffeting that shows wind by itself, and the least that does so along with suction.
STRONG_BUFFET, FAINT_BUFFET = 0.01, 0.002
SUCTION = 0.25
# How far off the narrowest MS4515DO may read before it is zeroed.
OFFSET_PA = 20
UNSTEADY = 0.02
# A chance correlation stays within this many standard errors.
SIGNIFICANT = 4.5


def wind_sign(readings_pa: Values, config: Config, *, zeroed: bool = True) -> str | None:
    """What shows wind in the readings, if anything does."""
    q_pa, taps = config.flow.q_pa, len(config.rig.tap_positions)
    means_pa = readings_pa.mean(axis=0)
    if len(means_pa) > taps and abs(abs(means_pa[-1]) / q_pa - 1) < 0.5:
        return f"the pitot reads {means_pa[-1]:.0f} Pa"
    buffet_pa = _buffet_pa(readings_pa[:, :taps])
    if buffet_pa > STRONG_BUFFET * q_pa:
        return f"the taps fluctuate by {buffet_pa:.1f} Pa, and not as sensor noise does"
    is_buffeted = buffet_pa > FAINT_BUFFET * q_pa and abs(means_pa[:taps]).mean() > SUCTION * q_pa
    # Offsets scatter to both sides; a wing's upper surface sucks.
    if is_buffeted or -means_pa[:taps].mean() > max(SUCTION * q_pa, 0 if zeroed else OFFSET_PA):
        return f"the taps read {means_pa[:taps].mean():.0f} Pa on average"
    return None


def unsteadiness(readings_pa: Values, config: Config) -> str | None:
    """A trend, as when the fan is still running down, if there is one."""
    first, second = np.array_split(readings_pa, 2)
    change_pa = second.mean(axis=0) - first.mean(axis=0)
    chance_pa = SIGNIFICANT * 2 * second.std(axis=0) / np.sqrt(len(readings_pa))
    excess_pa = abs(change_pa) - np.maximum(chance_pa, UNSTEADY * config.flow.q_pa)
    worst = int(excess_pa.argmax())
    if excess_pa[worst] <= 0:
        return None
    return f"{channel_names(config)[worst]} moved by {change_pa[worst]:+.1f} Pa while it was read"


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
