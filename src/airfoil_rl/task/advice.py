"""What to tell the operator about pressures that cannot be right, likeliest cause first."""

import math

import numpy as np

from airfoil_rl.settings import Config
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.misreading import misreading
from airfoil_rl.task.remedies import remedies
from airfoil_rl.task.rows import Floats, Rows

# A steady suction that stands this far out of its own noise is a signal, however small.
CLEAR_SIGNAL = 8
QUIETEST_SENSOR_PA = 0.02
LARGEST_TRUE_CP = 3


def impossible_cp(x_over_c: float, cp: float, config: Config) -> str:
    found = f"The tap at x/c {x_over_c:g} reads Cp {cp:+.3g}, which this wing cannot give."
    if 0 < cp < LARGEST_TRUE_CP:
        return f"{found} {remedies(config).wrong_sign}"
    return f"{found} {remedies(config).wrong_size} {misreading(x_over_c, cp, config)}".strip()


def still_air(cp: Floats, flow: Flow, config: Config) -> str:
    found = "No tap feels wind: every Cp is near zero."
    noise = cp.std(axis=0)
    is_clear = (cp.mean(axis=0) < -CLEAR_SIGNAL * noise).all()
    if is_clear and 0 < np.median(noise) * flow.q_pa < QUIETEST_SENSOR_PA:
        return f"{found} They look like wind in other units than Pa. {remedies(config).wrong_size}"
    return f"{found} {remedies(config).no_wind}"


def fallen_wind(pressure_share: float) -> str:
    return (
        f"The wind has dropped to about {math.sqrt(max(pressure_share, 0)):.0%} of its speed at "
        "the start: with the valve shut, every tap has lost the same share of its suction. "
        "Check the fan."
    )


def loose_tube(x_over_c: float, cp: float) -> str:
    return (
        f"The tap at x/c {x_over_c:g} reads Cp {cp:+z.2f}, as in still air, while other taps "
        "feel wind. Its tube is probably off, blocked or split."
    )


def attached_anyway(config: Config) -> str:
    """Why the flow may be attached with the valve shut."""
    if config.rig.devices:
        return (
            "If this goes on, look for a low angle, a low speed, a valve that is stuck open, "
            "or a loose tube."
        )
    stall = ", or lower rig.stall.angle_deg" * (config.rig.kind == "sim")
    return f"If this goes on, raise flow.aoa_deg{stall}, or raise reward.threshold_cp."


def invalid_ticks(rows: Rows, config: Config) -> str:
    """The commonest reason for these rows being invalid."""
    invalid, skipped = rows["valid"] == 0, rows["skipped"] == 1
    unread = np.isnan(rows["pressure_pa"]) & ~skipped[:, None]
    was_used = np.isclose(rows["cp"], rows["pressure_pa"] / rows["q_pa"][:, None]).all(axis=1)
    read_ms, write_ms = (1000 * rows[name][~skipped].mean() for name in ("read_s", "latency_s"))
    tap = config.rig.tap_positions[int(unread.sum(axis=0).argmax())]
    causes = {
        f"were skipped: reading the sensors took {read_ms:.1f} ms, and the valve's command "
        f"{write_ms:.1f} ms. Lower loop.rate_hz, or close other programs": skipped,
        f"had a bad sample, most often at x/c {tap:g}. Check that sensor's range, "
        "then its wiring": unread.any(axis=1),
        "had a command that the valve's output did not confirm. Check its link": invalid & was_used,
        "had an impossible pressure, or a bad pitot reading. Run `airfoil-rl check`": (
            invalid & ~was_used & ~skipped & ~unread.any(axis=1)
        ),
    }
    cause = max(causes, key=lambda text: causes[text].sum())
    return f"{causes[cause].mean():.0%} of the ticks {cause}."
