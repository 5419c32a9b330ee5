"""Trains many seeds on healthy simulated rigs, and fails if any check stops a run.

python experiments/checks/false_alarms.py [--seeds 20] [NAME ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import airfoil_rl

GUSTS = {"flow.aoa_deg": 15, "rig.stall.gust_deg": 1.5, "rig.stall.gust_chords": 50}
CONFIGS = Path(__file__).parents[2] / "configs"
RIGS = {
    "aoa16": ("aoa16.yaml", {}),
    "gusty": ("aoa16.yaml", GUSTS),
    **{path.stem: (path.name, {}) for path in sorted(CONFIGS.glob("rig-*.yaml"))},
    "aoa16-on-off": ("aoa16-on-off.yaml", {}),
    # One episode at each of its five conditions.
    "aoa16-robust": ("aoa16-robust.yaml", {"training.episodes": 5, "training.rounds": 1}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RIGS))
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    stops = 0
    for name in options.names:
        config, overrides = RIGS[name]
        finished = good = 0
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as out:
                try:
                    result = airfoil_rl.train(config, out, seed=seed, overrides=overrides)
                except airfoil_rl.AirfoilError as error:
                    print(f"{name}, seed {seed}: {error}")
                    continue
            finished += 1
            good += all(metrics.good for metrics in result.best.values())
        stops += options.seeds - finished
        print(f"{name}: {finished} of {options.seeds} finished, {good} good", flush=True)
    sys.exit(bool(stops))


if __name__ == "__main__":
    main()
