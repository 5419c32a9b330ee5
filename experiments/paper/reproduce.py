"""Rerun the paper's studies on the simulator, and set its findings beside ours."""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from findings import METHODS, STEP, Outcomes, table
from headline import draw_headline
from quantities import AS_TRAINED, Values, run_values, step_values

from airfoil_rl.baselines.baseline import baseline
from airfoil_rl.errors import AirfoilError
from airfoil_rl.storage.files import write_atomically
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.storage.tables import write_csv
from airfoil_rl.sweeps.sweep import sweep

STUDIES = Path(__file__).with_name("studies.yaml")
DOCS = Path(__file__).resolve().parents[2] / "docs"
BEGIN, END = "<!-- findings: begin -->", "<!-- findings: end -->"
FIGURE_NAME = "paper.png"
SMALL = {
    "training.episodes": 1,
    "loop.episode_s": 1,
    "loop.rest_s": 0.1,
    "agent.warm_up_s": 0.5,
    "agent.updates_per_s": 20,
}


def reproduce(out: Path, seeds: int | None, settings: dict[str, Any], workers: int | None) -> str:
    """Finish the runs in `out`, write the figure and tables there, and return the findings."""
    studies = yaml.safe_load(STUDIES.read_text("utf-8")) | {"set": settings}
    if seeds is not None:
        studies["seeds"] = list(range(seeds))
    runs = _train(studies, out, workers)
    outcomes: dict[tuple[str, str], list[Values]] = defaultdict(list)
    for case, paths in runs.items():
        for path in paths:
            for condition, values in run_values(path).items():
                outcomes[case, condition].append(values)
    # Nothing is learned here, so both methods share the one result.
    steps = list(_steps(studies["seeds"]))
    outcomes |= {(f"{method} {STEP}", AS_TRAINED): steps for method in METHODS}

    write_csv(out / "quantities.csv", list(_records(outcomes, studies["seeds"])))
    draw_headline(runs, out / FIGURE_NAME)
    caveat = ", on shortened schedules that prove nothing" if settings else ""
    findings = f"Simulated, with seeds {studies['seeds']}{caveat}.\n\n{table(outcomes)}\n"
    write_atomically(out / "findings.md", findings.encode())
    return findings


def _train(studies: dict[str, Any], out: Path, workers: int | None) -> dict[str, list[Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / STUDIES.name
        file.write_text(yaml.safe_dump(studies, sort_keys=False))
        result = sweep(file, out, workers=workers, say=lambda line: print(line, flush=True))
    if result.failures:
        raise AirfoilError(f"{len(result.failures)} runs failed; run this again to finish them")
    runs = defaultdict(list)
    for case, run in dict.fromkeys((record["case"], record["run"]) for record in result.records):
        runs[case].append(Path(run))
    return runs


def _steps(seeds: Sequence[int]) -> Iterator[Values]:
    """Fig. 6: the full command from t = 4 s."""
    for seed in seeds:
        with tempfile.TemporaryDirectory() as run:
            overrides = {"seed": seed, "loop.rest_s": 4}
            baseline("paper.yaml", "steady", episodes=1, out=run, overrides=overrides)
            yield step_values(next(RunFolder(run).episodes()))


def _records(outcomes: Outcomes, seeds: Sequence[int]) -> Iterator[dict[str, object]]:
    for (case, condition), each in outcomes.items():
        for seed, values in zip(seeds, each, strict=True):
            yield {"case": case, "condition": condition, "seed": seed, "simulated": True, **values}


def update_docs(docs: Path, findings: str, figure: Path) -> None:
    page = docs / "paper.md"
    before, _, rest = page.read_text("utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise AirfoilError(f"{page} lacks the markers {BEGIN} and {END}")
    write_atomically(page, f"{before}{BEGIN}\n{findings}{END}{after}".encode())
    (docs / "images").mkdir(exist_ok=True)
    shutil.copyfile(figure, docs / "images" / FIGURE_NAME)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/paper"), help="folder for the runs; it is resumed")
    add("--workers", type=int, help="processes; by default one per core")
    add("--seeds", type=int, help="how many, in place of the three in studies.yaml")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--episodes", type=int, help="exploring episodes per run, for a quick look")
    size("--small", action="store_true", help="every study for a moment, to check that all runs")
    size("--update-docs", action="store_true", help="rewrite the table and figure in docs/")
    given = parser.parse_args()

    settings = {} if given.episodes is None else {"training.episodes": given.episodes}
    seeds = 1 if given.small and given.seeds is None else given.seeds
    out = given.out.expanduser()
    try:
        findings = reproduce(out, seeds, SMALL if given.small else settings, given.workers)
        if given.update_docs:
            update_docs(DOCS, findings, out / FIGURE_NAME)
    except AirfoilError as error:
        sys.exit(f"Error: {error}")
    print(f"\n{findings}\nThis table, every seed's numbers and the figure are in {out}.")


if __name__ == "__main__":
    main()
