"""Reads jet speed against volts from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from airfoil_rl.config.calibration import MAX_CURVE_POINTS, MAX_CURVE_VOLTS, MAX_JET_MPS
from airfoil_rl.config.paths import read_at_most
from airfoil_rl.errors import ConfigError

MAX_TABLE_BYTES = 256 * 1024
# A heading takes the first role with which it shares a word.
_ROLE_WORDS = {
    "rising": {"rising", "up", "increasing"},
    "falling": {"falling", "down", "decreasing"},
    "volts": {"volts", "volt", "voltage", "v", "command"},
    "speed": {"speed", "jet", "velocity", "mps"},
}
_OTHER_UNITS = re.compile(r"\b(m[va]|k?pa|[ckm]m ?/|km ?h|ft|fpm|mph|kn|knots|l ?/ ?min|percent)|%")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")

Point = tuple[float, float]
"""Volts, and the jet's speed in m/s."""


class Sweep(NamedTuple):
    """Either branch may be empty."""

    rising: list[Point]
    falling: list[Point]

    @classmethod
    def split(cls, points: list[Point]) -> "Sweep":
        """From points in the order measured: up to the highest command, then down."""
        volts = [each for each, _ in points]
        top = volts.index(max(volts))
        down = points[top + 1 :] if volts.count(volts[top]) > 1 else points[top:]
        return cls(points[: top + 1] if top else [], down if len(down) > 1 else [])


def parse_number(text: str) -> float | None:
    """Volts and jet speeds stay below 1,000, so a comma can only be a decimal one."""
    text = text.strip().lower().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def read_valve_table(path: Path) -> Sweep:
    columns, rows = _below_header(path)
    points: dict[str, list[Point]] = {role: [] for role in columns if role != "volts"}
    for where, cells in rows:
        volts = _value(cells[columns["volts"]], "V", MAX_CURVE_VOLTS, where)
        for role, branch in points.items():
            if cell := cells[columns[role]]:
                branch.append((volts, _value(cell, "m/s", MAX_JET_MPS, where)))
    if not 2 <= max(map(len, points.values())) <= MAX_CURVE_POINTS // 2:
        raise ConfigError(f"{path} should have from 2 to {MAX_CURVE_POINTS // 2} rows of values")
    if "speed" in points:
        sweep = Sweep.split(points["speed"])
        in_order = sweep == (sorted(sweep.rising), sorted(sweep.falling, reverse=True))
    else:
        sweep, in_order = Sweep(points.get("rising", []), points.get("falling", [])), True
    if not in_order or any(len(dict(branch)) < len(branch) for branch in sweep):
        raise ConfigError(
            f"{path}: give each command once on the way up, then once on the way down"
        )
    return sweep


def _below_header(path: Path) -> tuple[dict[str, int], list[tuple[str, list[str]]]]:
    """Each role's column, and the rows with their places. The header decides the delimiter."""
    text = read_at_most(path, MAX_TABLE_BYTES).decode("utf-8-sig", errors="replace")
    for delimiter in ";\t,":
        rows = _rows(text, delimiter, path)
        for where, header in rows:
            if columns := _columns(header, where):
                body = [(at, _fitted(cells, header, at)) for at, cells in rows]
                if body and not re.search(r"\d", "".join(body[0][1])):
                    at, units = body.pop(0)
                    _check_units([units[column] for column in columns.values()], at)
                return columns, [(at, cells) for at, cells in body if cells != header]
    raise ConfigError(
        f"{path}: no header names the columns `volts` and `jet_mps`, or `volts`, `rising_mps` "
        "and `falling_mps`. Add one, and save the file as CSV (UTF-8)."
    )


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise ConfigError(f"{path}, line {reader.line_num}: not CSV text ({error})") from error


def _columns(header: list[str], where: str) -> dict[str, int]:
    """Empty if this row is no header."""
    found: dict[str, list[int]] = {}
    for column, heading in enumerate(header):
        words = set(re.findall("[a-z]+", re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower()))
        if role := next((role for role, names in _ROLE_WORDS.items() if names & words), None):
            found.setdefault(role, []).append(column)
    if "volts" not in found or len(found) < 2:
        return {}
    for columns in found.values():
        names = [repr(header[column]) for column in columns]
        if len(columns) > 1:
            raise ConfigError(f"{where}: {' and '.join(names)} could be the same; keep only one")
        _check_units([header[columns[0]]], where)
    if "speed" in found and len(found) > 2:
        raise ConfigError(f"{where}: give either `jet_mps`, or `rising_mps` and `falling_mps`")
    return {role: columns[0] for role, columns in found.items()}


def _check_units(headings: list[str], where: str) -> None:
    for heading in headings:
        if _OTHER_UNITS.search(heading.lower().replace("_", " ")):
            raise ConfigError(f"{where}: convert {heading!r:.40} to volts or m/s")


def _fitted(cells: list[str], header: list[str], where: str) -> list[str]:
    cells = cells + [""] * (len(header) - len(cells))
    named = max(column for column, heading in enumerate(header) if heading) + 1
    if any(cells[named:]):
        raise ConfigError(
            f"{where}: more values than headings; with decimal commas, separate them by semicolons"
        )
    return cells[: len(header)]


def _value(cell: str, unit: str, most: float, where: str) -> float:
    number = parse_number(cell.removesuffix(unit))
    if number is None or not 0 <= number <= most:
        raise ConfigError(f"{where}: {cell!r:.40} should be a number from 0 to {most} {unit}")
    return number
