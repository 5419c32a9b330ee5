"""A signal against time, drawn in Braille dots."""

import numpy as np
from numpy.typing import NDArray

_BLANK = 0x2800
_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def strip_chart(
    values: NDArray[np.float32], low: float, high: float, width: int, height: int
) -> list[str]:
    """Lines of text, top first. Each dot column spans its values, so that no pulse is lost."""
    dots = np.zeros((4 * height, 2 * width), dtype=int)
    levels = np.clip((high - values) / (high - low), 0, 1) * (len(dots) - 1)
    edges = np.linspace(0, len(values), 2 * width + 1).astype(int)
    for column in range(2 * width):
        # One value from the column before joins the trace up.
        span = levels[max(edges[column] - 1, 0) : edges[column + 1]]
        span = span[np.isfinite(span)]
        if span.size:
            dots[round(span.min()) : round(span.max()) + 1, column] = 1
    codes = _BLANK + np.einsum("rjck,jk->rc", dots.reshape(height, 4, width, 2), _DOT_BITS)
    return ["".join(map(chr, row)) for row in codes]
