"""Whether the value in a sensor's registers is a pressure, and if not, which setting is wrong."""

import math
from collections.abc import Sequence
from itertools import product

from airfoil_rl.rig.hardware.registers import FORMATS, LIMITS
from airfoil_rl.rig.hardware.sensor_settings import ModbusSensors

Words = Sequence[int]

# Gateways mark a dead channel with values such as the largest float.
HIGHEST_PA = 1e7
# What a tap of a low-speed tunnel reads, even in the wrong unit; and what no sensor resolves.
USUAL_PA, UNRESOLVED_PA = (1e-4, 2e4), 1e-9


class RegisterJudge:
    def __init__(self, settings: ModbusSensors) -> None:
        self._settings = settings
        self._range_pa = settings.range_pa or HIGHEST_PA
        self._usual_top_pa = settings.range_pa or USUAL_PA[1]
        is_float = settings.encoding == "float32"
        self._rounding_pa = 1e-6 * self._range_pa if is_float else settings.pa_per_count / 2
        low, high = LIMITS[settings.encoding]
        # Some devices clip at minus the top. A one-sided sensor rests on its rail at 0 Pa.
        rails = set() if is_float else {low, -high, high} - {settings.zero_counts}
        self._rails_pa = {(rail - settings.zero_counts) * settings.pa_per_count for rail in rails}
        self._other_formats = _other_formats(settings)

    def problem(self, pa: float, words: Words) -> str:
        """Why this sample is bad, if it is."""
        settings = self._settings
        if pa in self._rails_pa:
            text = f"is clipped at {settings.decode(words):.0f}, the end of {settings.encoding}"
            if settings.encoding.startswith("u") and not settings.zero_counts:
                text += f" (if the value has a sign, set `encoding: {settings.encoding[1:]}`)"
            return text
        if (room_pa := self._range_pa - abs(pa)) > self._rounding_pa:
            return ""
        if room_pa >= -self._rounding_pa:
            return f"is clipped at {pa:g} Pa, the end of `range_pa`"
        what = "NaN" if math.isnan(pa) else f"{pa:g} Pa, which is out of range"
        return self.wrong_format([words]) or f"reads {what}"

    def wrong_format(self, samples: Sequence[Words]) -> str:
        """The setting to change, if most samples make no sense and all would with that change."""
        read = self._settings.pressure_pa
        absurd = [words for words in samples if self._is_absurd(read(words))]
        if 2 * len(absurd) < len(samples):
            return ""
        for change, other in self._other_formats:
            sizes_pa = [abs(other.pressure_pa(words)) for words in samples if any(words)]
            if sizes_pa and all(USUAL_PA[0] < pa < self._usual_top_pa for pa in sizes_pa):
                return (
                    f"reads {read(absurd[0]):.3g} Pa, but would read "
                    f"{other.pressure_pa(absurd[0]):.3g} Pa with {change} in rig.sensors"
                )
        return ""

    def _is_absurd(self, pa: float) -> bool:
        is_possible = pa == 0 or UNRESOLVED_PA < abs(pa) <= self._usual_top_pa + self._rounding_pa
        return not (is_possible or pa in self._rails_pa)


def _other_formats(settings: ModbusSensors) -> list[tuple[str, ModbusSensors]]:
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
