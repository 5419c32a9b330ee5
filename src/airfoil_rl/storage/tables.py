"""CSV files that a spreadsheet opens as they were meant."""

import codecs
import csv
import io
import math
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import BinaryIO

from airfoil_rl.storage.files import atomic_file, writing

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def write_csv(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    """Write one row per record, whole or not at all. None and NaN leave the cell empty.

    The columns are the keys of all records. An iterator is streamed instead, so its first
    record must have every key.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        _write(file, records)


def csv_bytes(records: Iterable[Mapping[str, object]]) -> bytes:
    """What `write_csv` would write."""
    image = io.BytesIO()
    _write(image, records)
    return image.getvalue()


def _write(file: BinaryIO, records: Iterable[Mapping[str, object]]) -> None:
    rest = map(_flattened, records)
    head = list(islice(rest, None if isinstance(records, Collection) else 1))
    columns = list(dict.fromkeys(key for record in head for key in record))
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    writer = csv.DictWriter(codecs.getwriter("utf-8-sig")(file, "replace"), columns)
    writer.writerow({column: _cell(column) for column in columns})
    for record in chain(head, rest):
        writer.writerow({column: _cell(value) for column, value in record.items()})


def _flattened(record: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """A nested value gets a column such as signals.lift.mean."""
    flat: dict[str, object] = {}
    for key, value in record.items():
        name = prefix + key
        flat |= _flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def _cell(value: object) -> object:
    if value is None or isinstance(value, Real):
        return None if value is None or math.isnan(value) else value
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
