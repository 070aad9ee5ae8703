"""What every output is made from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from otel_gpu.units import printable

Cell = str | float | None
Record = dict[str, Cell]


class Column(NamedTuple):
    key: str  # In JSON and CSV, which hold plain seconds, bytes and ratios.
    heading: str
    unit: Callable[[float], str] | None = None  # None for text.
    brief: bool = True  # Whether a terminal has room for it.
    for_people: bool = True  # If not, only JSON and CSV have it.

    def show(self, value: Any) -> str:
        if value is None:
            return ""
        return self.unit(value) if self.unit else printable(str(value))


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: list[Column]
    rows: list[Record]
    caption: str = ""
    rank_by: str | None = None  # In a long table, the column that says which rows to show.
    nested: bool = False  # Its rows have a `depth` and a `name`, to show in the first column.
    redundant: bool = False  # Another table says it all, so only scripts get this one.
    most_printed: int | None = None  # A terminal gets only so many of its first rows.

    @property
    def worth_showing(self) -> bool:
        return bool(self.rows) and not self.redundant

    def records(self) -> list[Record]:
        return [{column.key: row.get(column.key) for column in self.columns} for row in self.rows]

    def of_kept_spans(self) -> "Table":
        """For one that is made from spans, where the recording has lost some."""
        caption = f"Not the whole run, as the recording lacks spans. {self.caption}".strip()
        return replace(self, title=f"{self.title} (kept spans only)", caption=caption)

    def shown(self, limit: int) -> "Table":
        """For people: at most `limit` ranked rows, and no empty column."""
        rows, caption = self.rows, self.caption
        if (key := self.rank_by) and len(rows) > limit:
            places = sorted(range(len(rows)), key=lambda at: -abs(float(rows[at][key] or 0)))
            caption = f"The top {limit:,} of {len(rows):,}. {caption}".strip()
            rows = [rows[at] for at in sorted(places[:limit])]
        columns = [
            column
            for column in self.columns
            if column.for_people and any(row.get(column.key) not in (None, "") for row in rows)
        ]
        if self.nested and columns:
            columns[0] = columns[0]._replace(key="name")
        return replace(self, columns=columns, rows=rows, caption=caption)
