"""Does the automaton match the full map, in a third of its tunnel time?

    python experiments/checks/automaton.py [--config FILE]... [--spec automaton:...]... [--seeds N]

A seed passes if the automaton's pulse train is a good policy on fresh episodes, needs at most 1.25
times the least command of any good cell of that seed's map, and was found in at most a third of
the map's time. Times are counted from the logged ticks, rests included.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from airfoil_rl.baselines.baseline import BaselineResult, baseline

MOST_COMMAND_RATIO = 1.25
MOST_TIME_SHARE = 1 / 3
LEAST_PASSING_SHARE = 0.8
SCHEMES = ["automaton:scheme=reward-inaction", "automaton:scheme=reward-penalty"]


def run(config: str, spec: str, seed: int) -> list[BaselineResult]:
    with tempfile.TemporaryDirectory() as folder:
        return baseline(config, spec, out=Path(folder), overrides={"seed": seed})


def compare(found: BaselineResult, full_map: list[BaselineResult]) -> tuple[bool, float, float]:
    """Whether it is good, its command over the map's best, and its share of the map's time."""
    *cells, winner = full_map
    # Duty is the long-run command; the measured one also depends on where the last period is cut.
    least_duty = min(cell.controller["duty"] for cell in cells if cell.metrics.good)
    assert found.search_s and winner.search_s
    ratio = round(found.controller["duty"] / least_duty, 6)
    return bool(found.metrics.good), ratio, found.search_s / winner.search_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", action="append")
    parser.add_argument("--spec", action="append")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    all_met = True
    for config in given.config or ["aoa16.yaml"]:
        maps = [run(config, "map", seed) for seed in seeds]
        trains, map_s = len(maps[0]) - 2, maps[0][-1].search_s
        print(f"{config} (simulated): a map of {trains} pulse trains takes {map_s:.0f} s")
        for spec in given.spec or SCHEMES:
            outcomes = [
                compare(run(config, spec, seed)[0], full_map)
                for seed, full_map in zip(seeds, maps, strict=True)
            ]
            passed = sum(
                good and ratio <= MOST_COMMAND_RATIO and share <= MOST_TIME_SHARE
                for good, ratio, share in outcomes
            )
            ratios = " ".join(f"{ratio:.2f}{'' if good else '!'}" for good, ratio, _ in outcomes)
            longest = max(share for *_, share in outcomes)
            print(f"  {spec}: {passed} of {len(seeds)} pass, in at most {longest:.1%} of that time")
            print(f"    command over the map's best (! is not a good policy): {ratios}")
            all_met &= passed >= LEAST_PASSING_SHARE * len(seeds)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
