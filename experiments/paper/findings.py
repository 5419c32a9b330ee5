"""The paper's findings, each with the rule that decides whether a simulated run agrees.

The findings are the paper's. The rules and their tolerances are ours. A finding of failure also
asks for what the paper's policy did achieve, so that learning nothing does not count as agreement.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from quantities import AS_TRAINED, QUANTITIES, Values

METHODS = {"paper": "The paper's method, reconstructed", "ours": "Our default"}
STEP = "step"

Outcomes = Mapping[tuple[str, str], Sequence[Values]]
"""By case and condition: each seed's values."""


class Bound(NamedTuple):
    quantity: str
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        quantity = QUANTITIES[self.quantity]
        low, high = quantity.show(self.low), quantity.show(self.high)
        if math.isinf(self.low):
            return f"{quantity.words} ≤ {high}"
        return f"{quantity.words} " + (f"≥ {low}" if math.isinf(self.high) else f"{low} to {high}")


@dataclass(frozen=True)
class Finding:
    figure: str
    study: str
    """A case of studies.yaml, without its method."""
    claim: str
    rule: Sequence[Bound]
    also_shown: Sequence[str] = ()
    condition: str = AS_TRAINED

    def holds(self, values: Values) -> bool:
        return all(bound.low <= values[bound.quantity] <= bound.high for bound in self.rule)

    def agrees(self, seeds: Sequence[Values]) -> bool:
        return 2 * sum(map(self.holds, seeds)) > len(seeds)

    def verdict(self, seeds: Sequence[Values]) -> str:
        """With the median of each quantity, over the seeds that have it."""
        medians = []
        for name in [*(bound.quantity for bound in self.rule), *self.also_shown]:
            known = [seed[name] for seed in seeds if not math.isnan(seed[name])]
            quantity = QUANTITIES[name]
            medians.append(f"{quantity.words} {quantity.show(np.median(known or [math.nan]))}")
        word = "**agrees**" if self.agrees(seeds) else "differs"
        return f"{word} ({sum(map(self.holds, seeds))}/{len(seeds)}): {', '.join(medians)}"


def near(quantity: str, value: float, tolerance: float) -> Bound:
    return Bound(quantity, value - tolerance, value + tolerance)


def swings_from(low_volts: float) -> list[Bound]:
    low = near("low_volts", low_volts, 0.5) if low_volts else Bound("low_volts", high=0.5)
    return [low, Bound("high_volts", 4.5)]


def peaks_at(f_plus: float) -> list[Bound]:
    return [near("f_plus", f_plus, 0.05), Bound("peak_share", MAIN_PEAK_SHARE)]


def holds_target(figure: str, target: str, bound: float, volts: float) -> list[Finding]:
    study, cp = f"commands hold {target}", target.replace("-", "−")
    return [
        Finding(figure, study, f"holds {cp}", [Bound("error_p95", high=bound)]),
        Finding(figure, study, f"stays within ± {bound}", [Bound("error_max", high=bound)]),
        Finding(figure, study, "a peak at F⁺ 0.66", peaks_at(0.66)),
        Finding(
            figure, study, f"{volts} V at zero frequency", [near("mean_volts", volts, 0.5), HOLDS]
        ),
    ]


MAIN_PEAK_SHARE = 0.30
ATTACHED = Bound("attached", 0.95)
# Twice the paper's bound at the trained condition.
LOOSE_HOLD_CP = 0.10
HOLDS = Bound("error_p95", high=LOOSE_HOLD_CP)

FINDINGS = [
    Finding(
        "6",
        STEP,
        "Cp rises from −0.50 to −0.05",
        [near("cp_before", -0.50, 0.03), near("cp_after", -0.05, 0.02)],
    ),
    Finding(
        "8, 9",
        "pressure Ca 0.010",
        "stuck near 0 V, until noise finds attachment",
        [Bound("shut_episodes", 1), ATTACHED],
    ),
    Finding(
        "8, 9", "pressure Ca 0.010", "best after 300 s", [near("best_s", 300, 100)], ["good_s"]
    ),
    Finding("8, 9", "pressure Ca 0.010", "then gets worse", [Bound("decline", 0.01)]),
    Finding(
        "10", "pressure Ca 0", "steady 5 V", [Bound("low_volts", 4.5)], ["attached", "command"]
    ),
    Finding("10", "pressure Ca 0.005", "swings 2–5 V, attached", [*swings_from(2), ATTACHED]),
    Finding("10", "pressure Ca 0.010", "swings 0–5 V at F⁺ 0.13", swings_from(0) + peaks_at(0.13)),
    Finding("10", "pressure Ca 0.010", "52% less blowing", [near("command", 0.48, 0.10), ATTACHED]),
    Finding(
        "10", "pressure Ca 0.020", "stuck near 0 V", [Bound("mean_volts", high=0.5)], ["attached"]
    ),
    Finding("11", "pressure hold -0.20", "swings 1.6–5 V, attached", [*swings_from(1.6), ATTACHED]),
    Finding("11", "pressure hold -0.20", "cannot hold −0.20", [Bound("error_p95", 0.05), ATTACHED]),
    Finding("12, 13", "commands Ca 0.010", "one peak, at F⁺ 0.50", peaks_at(0.50)),
    Finding(
        "12, 13",
        "commands Ca 0.010",
        "Cp above −0.10 on about half the air",
        [Bound("low_cp", -0.10), Bound("command", high=0.60)],
    ),
    Finding(
        "12, 13", "commands Ca 0.010", "50% less blowing", [near("command", 0.50, 0.10), ATTACHED]
    ),
    Finding(
        "12, 13",
        "commands Ca 0.020",
        "single 5 V pulses, just in time",
        [*swings_from(0), near("low_cp", -0.30, 0.05)],
        ["command"],
    ),
    Finding(
        "12, 13",
        "commands Ca 0.020",
        "no main frequency",
        [Bound("peak_share", high=MAIN_PEAK_SHARE), *swings_from(0)],
    ),
    *holds_target("14, 15", "-0.10", 0.03, 4.0),
    *holds_target("14, 15", "-0.20", 0.05, 3.0),
    *(
        Finding(
            "16",
            "commands hold -0.20",
            f"holds at {condition}, with more ripple",
            [HOLDS, Bound("ripple", 1)],
            condition=condition,
        )
        for condition in ("15°, 10 m/s", "16°, 8 m/s", "16°, 12 m/s")
    ),
    Finding(
        "16",
        "commands hold -0.20",
        "fails at 17°",
        [Bound("error_p95", LOOSE_HOLD_CP), Bound("trained_error_p95", high=LOOSE_HOLD_CP)],
        condition="17°, 10 m/s",
    ),
]


def table(outcomes: Outcomes) -> str:
    """In Markdown, with a last row that counts the agreements."""
    rows = [["Fig.", "Study", "The paper found", "Our rule", *METHODS.values()]]
    rows.append(["---"] * len(rows[0]))
    agreeing = dict.fromkeys(METHODS, 0)
    for finding in FINDINGS:
        rule = ", ".join(map(str, finding.rule))
        rows.append([finding.figure, finding.study.replace("-", "−"), finding.claim, rule])
        for method in METHODS:
            seeds = outcomes[f"{method} {finding.study}", finding.condition]
            rows[-1].append(finding.verdict(seeds))
            agreeing[method] += finding.agrees(seeds)
    totals = (f"{count} of {len(FINDINGS)} agree" for count in agreeing.values())
    rows.append(["All", "", "", "", *totals])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
