"""What the benchmarks share: their options, and their JSON and Markdown output."""

import argparse
import json
import os
import platform
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def options(description: str | None, parts: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=10, help="how many, counting from 0")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"), help="a folder")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="parts to run")
    return parser.parse_args()


def spread(values: Sequence[float], digits: int) -> str:
    """The median, and the range."""
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def share(passed: Sequence[bool]) -> str:
    return f"{sum(passed)} of {len(passed)}"


def report(folder: Path, name: str, table: Sequence[Row], measured: Any) -> None:
    """Write NAME.json with all that was measured and NAME.md with the table, and print that."""
    lines = [table[0].keys(), ["---"] * len(table[0]), *(row.values() for row in table)]
    markdown = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    machine = {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        **{package: version(package) for package in ("torch", "onnxruntime", "numpy")},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(markdown, encoding="utf-8")
    everything = {"machine": machine, "table": table, "measured": measured}
    (folder / f"{name}.json").write_text(json.dumps(everything, indent=1), encoding="utf-8")
    print(f"\n{name}\n\n{markdown}", flush=True)
