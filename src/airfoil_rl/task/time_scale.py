"""Durations that were chosen for a wind tunnel, carried over to slower and faster plants."""

from contextlib import suppress
from typing import Any

from airfoil_rl.config.section import Section

TUNNEL_RATES_HZ = (10, 2000)
"""The loop rates of the wall clock, at which seconds mean what they do in a tunnel."""
ANY_RATE_HZ = (1e-6, 1e6)
USUAL_RATE_HZ = 100
LONGEST_S = 1e13
"""Keeps a duration's ticks countable. The limits on sizes are the real bounds."""


def time_scale(rate_hz: float) -> float:
    """Beyond a tunnel's rates, the factor that gives a duration the ticks that it has at 100 Hz."""
    slowest_hz, fastest_hz = TUNNEL_RATES_HZ
    return 1.0 if slowest_hz <= rate_hz <= fastest_hz else USUAL_RATE_HZ / rate_hz


def with_scaled_defaults(given: Any, sections: dict[str, type[Section]]) -> Any:
    """A config not yet checked, with the times that these sections leave out set for its rate."""
    scale = 1.0
    # Whatever is wrong with the rate is reported by its own field.
    with suppress(TypeError, ValueError, KeyError):
        if ANY_RATE_HZ[0] <= (rate_hz := float(given["loop"]["rate_hz"])) <= ANY_RATE_HZ[1]:
            scale = time_scale(rate_hz)
    if scale == 1:
        return given
    return given | {
        name: _scaled_defaults(section, scale) | own
        for name, section in sections.items()
        if isinstance(own := given.get(name, {}), dict)
    }


def _scaled_defaults(section: type[Section], scale: float) -> dict[str, float]:
    return {
        key: field.default / scale if key.endswith("_per_s") else field.default * scale
        for key, field in section.model_fields.items()
        # A stall is timed on the wall clock.
        if key.endswith("_s") and key != "stall_s" and field.default
    }
