"""The NACA0012 section of unit chord, with a closed trailing edge."""

import math

_ROOT, _POWERS = 0.6 * 0.2969, (0.6 * -0.126, 0.6 * -0.3516, 0.6 * 0.2843, 0.6 * -0.1036)


def half_thickness(x: float) -> float:
    height = _ROOT * math.sqrt(x) + sum(c * x**n for n, c in enumerate(_POWERS, 1))
    return round(height, 12)


def surface_angle(x: float) -> float:
    """Of the upper surface to the chord, in radians."""
    root = math.sqrt(x)
    polynomial = sum(n * c * x ** (n - 1) for n, c in enumerate(_POWERS, 1))
    return math.atan2(_ROOT / 2 + root * polynomial, root)
