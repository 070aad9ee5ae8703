"""Tables for scripts and spreadsheets."""

import csv
import json
from pathlib import Path

from otel_gpu.report.table import Cell, Table
from otel_gpu.units import printable

_VERSION = 1


def as_json(tables: list[Table], **rest: object) -> str:
    data = {"version": _VERSION, **{table.key: table.records() for table in tables}, **rest}
    return json.dumps(data, indent=2, allow_nan=False)


def write_csv(tables: list[Table], folder: Path) -> None:
    """Every table has its file, so that none is left over from another recording."""
    folder.mkdir(parents=True, exist_ok=True)
    for table in tables:
        with (folder / f"{table.key}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(column.key for column in table.columns)
            writer.writerows(map(_escape_formula, record.values()) for record in table.records())


def _escape_formula(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
