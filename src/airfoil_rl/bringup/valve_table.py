"""Reads jet speed against volts from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from airfoil_rl.bringup import units
from airfoil_rl.config.paths import read_at_most
from airfoil_rl.errors import ConfigError
from airfoil_rl.task.calibration import MAX_CURVE_POINTS, MAX_CURVE_VOLTS, MAX_JET_MPS

MAX_TABLE_BYTES = 256 * 1024
# A heading takes the first role of which it has a word.
_ROLE_WORDS = {
    "rising": "rising|up|increasing|上升",
    "falling": "falling|down|decreasing|下降",
    "volts": "volts?|voltage|v|command|电压",
    "speed": "speed|jet|velocity|mps|速度|风速|流速",
}
_UNIT_HEADING = re.compile(r"(?i)(?<![a-z])units?(?![a-z])|单位")
_NUMERIC = re.compile(r"[-+.,]?\d")
_CONVERT = "convert the values to V and m/s"

TableRow = tuple[str, list[str]]
"""Its place in the file, and its cells."""
JetPoint = tuple[float, float]
"""Volts, and the jet's speed in m/s."""


class JetSweep(NamedTuple):
    """Either branch may be empty."""

    rising: list[JetPoint]
    falling: list[JetPoint]

    @classmethod
    def split(cls, points: list[JetPoint]) -> "JetSweep":
        """From points in the order measured: up to the highest command, then down."""
        volts = [each for each, _ in points]
        top = volts.index(max(volts))
        down = points[top + 1 :] if volts.count(volts[top]) > 1 else points[top:]
        return cls(points[: top + 1] if top else [], down if len(down) > 1 else [])


def read_valve_table(path: Path) -> JetSweep:
    columns, rows = _below_header(path)
    points: dict[str, list[JetPoint]] = {role: [] for role in columns if role != "volts"}
    for where, cells in rows:
        volts = _value(cells[columns["volts"]], "V", MAX_CURVE_VOLTS, where)
        for role, branch in points.items():
            if cell := cells[columns[role]]:
                branch.append((volts, _value(cell, "m/s", MAX_JET_MPS, where)))
    if not 2 <= max(map(len, points.values())) <= MAX_CURVE_POINTS // 2:
        raise ConfigError(f"{path} should have from 2 to {MAX_CURVE_POINTS // 2} rows of values")
    if "speed" in points:
        sweep = JetSweep.split(points["speed"])
        in_order = sweep == (sorted(sweep.rising), sorted(sweep.falling, reverse=True))
    else:
        sweep, in_order = JetSweep(points.get("rising", []), points.get("falling", [])), True
    if not in_order or any(len(dict(branch)) < len(branch) for branch in sweep):
        raise ConfigError(
            f"{path}: give each command once on the way up, then once on the way down"
        )
    return sweep


def _below_header(path: Path) -> tuple[dict[str, int], list[TableRow]]:
    """Each role's column, and the rows of values. The header decides the delimiter."""
    text = read_at_most(path, MAX_TABLE_BYTES).decode("utf-8-sig", errors="replace")
    for delimiter in ";\t,":
        rows = _rows(text, delimiter, path)
        titles: list[TableRow] = []
        for where, header in rows:
            if columns := _columns(header, where):
                headings = [(where, header)]
                body = [(at, _fitted(cells, header, at)) for at, cells in rows if cells != header]
                if body and not any(_NUMERIC.match(cell) for cell in body[0][1]):
                    (titles if body[0][1][0].startswith("#") else headings).append(body.pop(0))
                _check_units(columns, titles, headings, body)
                return columns, body
            titles.append((where, header))
    raise ConfigError(
        f"{path}: no header names the columns `volts` and `jet_mps`, or `volts`, `rising_mps` "
        "and `falling_mps`. Add one, and save the file as CSV (UTF-8)."
    )


def _rows(text: str, delimiter: str, path: Path) -> Iterator[TableRow]:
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
        if role := next((r for r, words in _ROLE_WORDS.items() if units.has(heading, words)), None):
            found.setdefault(role, []).append(column)
    if "volts" not in found or len(found) < 2:
        return {}
    for columns in found.values():
        names = [repr(header[column]) for column in columns]
        if len(columns) > 1:
            raise ConfigError(f"{where}: {' and '.join(names)} could be the same; keep only one")
    if "speed" in found and len(found) > 2:
        raise ConfigError(f"{where}: give either `jet_mps`, or `rising_mps` and `falling_mps`")
    return {role: columns[0] for role, columns in found.items()}


def _check_units(
    columns: dict[str, int], titles: list[TableRow], headings: list[TableRow], body: list[TableRow]
) -> None:
    """Refuse a table in which anything gives, or might give, a unit besides V and m/s."""
    unstated = []
    for role, column in columns.items():
        unit = "V" if role == "volts" else "m/s"
        for where, cells in headings:
            if unknown := units.unknown_words(cells[column], unit):
                raise ConfigError(
                    f"{where}: {_CONVERT}: {cells[column]!r:.40} should be in {unit}. "
                    f"If it is, take {unknown!r:.40} out of that heading"
                )
        if not any(units.states(cells[column], unit) for _, cells in headings + body):
            unstated.append((headings[0][1][column], unit))
    for where, remark in _remarks(set(columns.values()), titles, headings, body):
        # A few such characters are a Western accent or a degree sign.
        if remark.count("\N{REPLACEMENT CHARACTER}") > 3:
            raise ConfigError(f"{where}: this text cannot be read; save the file as CSV (UTF-8)")
        if units.names_another_unit(remark):
            raise ConfigError(
                f"{where}: {remark!r:.60} names another unit; {_CONVERT}, and remove that text"
            )
        for heading, unit in () if units.is_plain(remark) else unstated:
            if not units.states(remark, unit):
                raise ConfigError(
                    f"{where}: {remark!r:.60} might give a unit, and the heading {heading!r:.40} "
                    f"gives none. If that column is in {unit}, add ({unit}) to its heading"
                )


def _remarks(
    used: set[int], titles: list[TableRow], headings: list[TableRow], body: list[TableRow]
) -> Iterator[tuple[str, str]]:
    """Free text with its place. A spare column of numbers has a unit of its own."""
    yield from ((where, " ".join(cells).strip()) for where, cells in titles)
    for column, heading in enumerate(headings[0][1]):
        if column in used:
            continue
        has_numbers = any(_NUMERIC.match(cells[column]) for _, cells in body)
        label = "unit: " if _UNIT_HEADING.search(heading) and not has_numbers else ""
        for where, cells in body if has_numbers else headings + body:
            if re.search(r"[^\d\s.,:/+eETZ-]", cells[column]):
                yield where, label + cells[column]


def _fitted(cells: list[str], header: list[str], where: str) -> list[str]:
    cells = cells + [""] * (len(header) - len(cells))
    named = max(column for column, heading in enumerate(header) if heading) + 1
    if any(cells[named:]):
        raise ConfigError(
            f"{where}: more values than headings; with decimal commas, separate them by semicolons"
        )
    return cells[: len(header)]


def _value(cell: str, unit: str, most: float, where: str) -> float:
    number = units.parse_number(cell, unit)
    if number is None or not 0 <= number <= most:
        raise ConfigError(f"{where}: {cell!r:.40} should be a number from 0 to {most} {unit}")
    return number
