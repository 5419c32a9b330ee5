"""Whether the value in a sensor's registers is a reading, and if not, which setting is wrong."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from airfoil_rl.rig.hardware.registers import FORMATS, LIMITS, RegisterFormat

Words = Sequence[int]

# Gateways mark a dead channel with values such as the largest float.
HIGHEST_PA, HIGHEST_SIGNAL = 1e7, 1e10
# What a tap of a low-speed tunnel reads, even in the wrong unit; and what no sensor resolves.
USUAL, UNRESOLVED = (1e-4, 2e4), 1e-9


class Scaling(NamedTuple):
    """From the number in the registers to a reading."""

    per_count: float
    zero_counts: float
    range: tuple[float, float] | None
    unit: str = "Pa"
    range_key: str = "range_pa"

    def reading(self, counts: float) -> float:
        return (counts - self.zero_counts) * self.per_count


class RegisterJudge:
    def __init__(self, layout: RegisterFormat, scaling: Scaling) -> None:
        self._layout, self.scaling = layout, scaling
        is_pressure = scaling.range_key == "range_pa"
        highest = HIGHEST_PA if is_pressure else HIGHEST_SIGNAL
        self._low, self._high = scaling.range or (-highest, highest)
        top = max(-self._low, self._high)
        self._usual_top = top if scaling.range else USUAL[1]
        self._possible_top = self._usual_top if is_pressure else top
        is_float = layout.encoding == "float32"
        self._rounding = 1e-6 * top if is_float else abs(scaling.per_count) / 2
        self._good_above, self._good_below = self._low + self._rounding, self._high - self._rounding
        low, high = LIMITS[layout.encoding]
        # Some devices clip at minus the top. A one-sided sensor rests on its rail at zero.
        rails = set() if is_float else {low, -high, high} - {scaling.zero_counts}
        self._rails = set(map(scaling.reading, rails))

    def read(self, words: Words, layout: RegisterFormat | None = None) -> float:
        return self.scaling.reading((layout or self._layout).decode(words))

    def problem(self, value: float, words: Words) -> str:
        """Why this sample is bad, if it is."""
        if self._good_above < value < self._good_below and value not in self._rails:
            return ""
        layout, scaling = self._layout, self.scaling
        if value in self._rails:
            text = f"is clipped at {layout.decode(words):.0f}, the end of {layout.encoding}"
            if layout.encoding.startswith("u") and not scaling.zero_counts:
                text += f" (if the value has a sign, set `encoding: {layout.encoding[1:]}`)"
            return text
        if self._low - self._rounding <= value <= self._high + self._rounding:
            end = min(self._low, self._high, key=lambda each: abs(each - value))
            clipped = f"is clipped at {value:g} {scaling.unit}, the end of `{scaling.range_key}`"
            return clipped if end else ""
        what = "NaN" if math.isnan(value) else f"{value:g} {scaling.unit}, which is out of range"
        return self.wrong_format([words]) or f"reads {what}"

    def wrong_format(self, samples: Sequence[Words]) -> str:
        """The setting to change, if most samples make no sense and all would with that change."""
        absurd = [words for words in samples if self._is_absurd(self.read(words))]
        if 2 * len(absurd) < len(samples):
            return ""
        for change, other in _other_formats(self._layout):
            sizes = [abs(self.read(words, other)) for words in samples if any(words)]
            if sizes and all(USUAL[0] < size < self._usual_top for size in sizes):
                unit = self.scaling.unit
                return (
                    f"reads {self.read(absurd[0]):.3g} {unit}, but would read "
                    f"{self.read(absurd[0], other):.3g} {unit} with {change} in rig.sensors"
                )
        return ""

    def _is_absurd(self, value: float) -> bool:
        is_possible = value == 0 or UNRESOLVED < abs(value) <= self._possible_top + self._rounding
        return not (is_possible or value in self._rails)


def _other_formats(settings: RegisterFormat) -> list[tuple[str, RegisterFormat]]:
    """The other ways to read as many registers, and how to set each; the smallest change first."""
    orders = (settings.word_order, settings.other_word_order)[: settings.width]
    found = []
    for encoding, order in product(dict.fromkeys((settings.encoding, *FORMATS)), orders):
        wanted = {"encoding": encoding, "word_order": order}
        other = settings.model_copy(update=wanted)
        changes = [
            f"`{key}: {new}`" for key, new in wanted.items() if new != getattr(settings, key)
        ]
        if changes and other.width == settings.width:
            found.append((changes, other))
    found.sort(key=lambda each: len(each[0]))
    return [(" and ".join(changes), other) for changes, other in found]
