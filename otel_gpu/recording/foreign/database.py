"""Reads another profiler's SQLite file, whose tables and columns vary with its release."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

_MAGIC = b"SQLite format 3\0"


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.rows = connection.execute
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables: set[str] = {name for (name,) in names}

    def select(self, table: str, columns: str) -> Iterator[Any]:
        """No rows if the table is missing. A column that ends in ? is None if it is missing."""
        if table not in self.tables:
            return iter(())
        present = {row[0] for row in self.rows("SELECT name FROM pragma_table_info(?)", [table])}
        wanted = []
        for column in columns.split():
            if (name := column.removesuffix("?")) in present:
                wanted.append(quoted(name))
            elif name == column:
                raise ValueError(f"its table {table} has no column {name}")
            else:
                wanted.append("NULL")
        return self.rows(f"SELECT {', '.join(wanted)} FROM {quoted(table)}")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def starts_like_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    # Without `immutable`, SQLite may make files beside it, or fail in a folder that is read-only.
    has_log = path.with_name(f"{path.name}-wal").exists()
    address = f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    with closing(sqlite3.connect(address, uri=True)) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        yield Database(connection)


def has_table(path: Path, prefix: str) -> bool:
    """Also of a file that is cut off, which SQLite refuses to open, so that it gets its error."""
    if not starts_like_database(path):
        return False
    try:
        with opened(path) as database:
            return any(table.startswith(prefix) for table in database.tables)
    except sqlite3.DatabaseError:
        with path.open("rb") as file:
            return prefix.encode() in file.read(1 << 20)
