"""Results as tables, sentences and JSON."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import typer
from rich.cells import cell_len

from airfoil_rl.task.metrics import TOO_FEW_VALID, Metrics

# key: (heading, format)
COLUMNS = {
    "episode": ("episode", "d"),
    "kind": ("kind", ""),
    "aoa_deg": ("aoa °", "g"),
    "speed_mps": ("m/s", "g"),
    "attached_fraction": ("attached", ".1%"),
    "command_fraction": ("command", ".1%"),
    "air_fraction": ("air", ".1%"),
    "error_p95": ("error p95", ".3f"),
    "mean_reward": ("reward", ".3f"),
    "valid_fraction": ("valid", ".1%"),
    "missed_deadlines": ("missed", "d"),
}


def print_json(records: Sequence[Mapping[str, Any]]) -> None:
    # Straight to the stream: the whole text would take several times the records' memory.
    json.dump(records, sys.stdout, indent=1)
    typer.echo()


def print_table(
    records: Sequence[Mapping[str, Any]], columns: Mapping[str, tuple[str, str]] = COLUMNS
) -> None:
    """Columns with no value are left out. The last one remarks on what a reader must not miss."""
    shown = [key for key in columns if any(record.get(key) is not None for record in records)]
    lines = [[columns[key][0] for key in shown]] + [
        ["-" if record.get(key) is None else format(record[key], columns[key][1]) for key in shown]
        for record in records
    ]
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    for cells, remarks in zip(lines, ["", *map(_remarks, records)], strict=True):
        padded = map(_padded, cells, widths, (columns[key][1] for key in shown))
        typer.echo("  ".join([*padded, remarks]).rstrip())
    for problem in dict.fromkeys(filter(None, (record.get("problem") for record in records))):
        if problem != _brief(problem):
            typer.echo(f"{problem[0].upper()}{problem[1:].removesuffix('.')}.")


def _padded(text: str, width: int, spec: str) -> str:
    """To the right, unless the format is `<`. A Chinese character is two cells wide."""
    gap = " " * (width - cell_len(text))
    return text + gap if spec == "<" else gap + text


def _remarks(record: Mapping[str, Any]) -> str:
    remarks = {
        "good": record.get("good"),
        _brief(record.get("problem") or ""): record.get("problem"),
        "incomplete": record.get("complete") is False,
        "simulated": record.get("simulated"),
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def _brief(problem: str) -> str:
    """Its first clause."""
    return re.split("[:,]", problem)[0]


def in_words(metrics: Metrics, *, judge: bool = True) -> str:
    valid = f"{metrics.valid_fraction or 0:.1%} of ticks valid"
    if metrics.attached_fraction is None:
        return (
            valid + ", not scored"
            if metrics.problem == TOO_FEW_VALID
            else _brief(metrics.problem or "")
        )
    words = f"attached {metrics.attached_fraction:.1%} at {metrics.command_fraction:.1%} command"
    if metrics.error_p95 is not None:
        words += f", error p95 {metrics.error_p95:.3f}"
    elif judge and metrics.good:
        words += ", a good policy"
    words += f" ({valid})"
    return f"{words}, but {metrics.problem}" if judge and metrics.problem else words


def minutes(seconds: float) -> str:
    return f"{round(seconds) // 60}:{round(seconds) % 60:02d}"
