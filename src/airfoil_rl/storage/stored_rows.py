"""How rows lie in files. Taps and a single valve have datasets of their own, such as `cp`."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from airfoil_rl.task.channels import Channels
from airfoil_rl.task.rows import COLUMNS, Rows, row_dtype

_NOT_STORED = ("ticks_left",)


class StoredColumn(NamedTuple):
    name: str
    source: str
    """The row's column that it comes from,"""
    part: tuple[slice | int | list[int], ...]
    """and the index that picks it out of that."""
    unit: str
    meaning: str


class StoredRows:
    """Converts between rows and the table that a file or journal holds."""

    def __init__(self, channels: Channels, version: int) -> None:
        self._row_dtype = row_dtype(channels)
        # Version 1 had one flag for the whole reading.
        self._has_flags = version > 1
        parts = _parts(channels)
        self.columns = [
            StoredColumn(name, source, (slice(None), *index), own_unit or unit, meaning)
            for source, (_, unit, meaning) in COLUMNS.items()
            if source not in _NOT_STORED and (self._has_flags or source != "signal_valid")
            for name, index, own_unit in parts.get(source, [(source, (), "")])
        ]
        one = np.zeros(1, self._row_dtype)
        self.dtype = np.dtype(
            [
                (each.name, one[each.source].dtype, one[each.source][each.part].shape[1:])
                for each in self.columns
            ]
        )

    def table(self, rows: Rows) -> Rows:
        table = np.empty(len(rows), self.dtype)
        for each in self.columns:
            table[each.name] = rows[each.source][each.part]
        return table

    def rows(self, table: Rows) -> Rows:
        rows = np.zeros(len(table), self._row_dtype)
        for each in self.columns:
            rows[each.source][each.part] = table[each.name]
        if not self._has_flags:
            rows["signal_valid"] = rows["valid"][:, None]
        return rows


stored_rows = lru_cache(maxsize=32)(StoredRows)


def other_columns(channels: Channels) -> list[int]:
    """Of the signals that `signals` holds: all that `cp` does not."""
    return [at for at, signal in enumerate(channels.signals) if not signal.is_plain_tap]


def _parts(channels: Channels) -> dict[str, list[tuple[str, tuple[int | list[int], ...], str]]]:
    taps, others = channels.tap_columns, other_columns(channels)
    by_source = {
        "reading": [("pressure_pa", taps, "Pa"), ("signal_readings", others, "see signal_units")],
        "signal": [("cp", taps, "1"), ("signals", others, "see signal_units")],
        "signal_valid": [("cp_valid", taps, ""), ("signals_valid", others, "")],
    }
    parts: dict[str, list[tuple[str, tuple[int | list[int], ...], str]]] = {
        source: [(name, (columns,), unit) for name, columns, unit in split if columns]
        for source, split in by_source.items()
    }
    for source, prefix in (("requested", "requested_"), ("command", "")):
        parts[source] = [
            (f"{prefix}volts", (0,), "V")
            if channels.is_one_valve
            else (f"{prefix}commands", (), "see actuator_units")
        ]
    return parts
