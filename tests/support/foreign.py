"""Small files of other profilers, and what they come to."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from otel_gpu.recording import foreign
from support.otlp import Data

BASE_TIME = 1_767_189_312 * 10**9


def converted(path, notes=None):
    """With no list for them, a note fails the test."""
    heard = [] if notes is None else notes
    folder = Path(tempfile.mkdtemp(dir=path.parent))
    assert foreign.is_foreign(path)
    foreign.convert(path, folder, heard.append)
    assert notes is not None or not heard
    data = Data.from_recording(folder)
    data.folder = folder
    return data


def path_of(data, operation):
    """The names of the spans above its gpu.work."""
    span, names = data.parent(operation), []
    while span := data.parent(span):
        names.insert(0, span.name)
    return names


def event(category, name, start, duration, tid=1, **args):
    fields = {"ph": "X", "cat": category, "name": name, "pid": 77, "tid": tid}
    return {**fields, "ts": start, "dur": duration, "args": args}


def launch(name, at, start, duration, tid=1, category="kernel", device=0, **args):
    """A call and what it launched. Its time is also its correlation id."""
    return [
        event("cuda_runtime", "cudaLaunchKernel", at, 1, tid, correlation=at),
        event(category, name, start, duration, 7, correlation=at, device=device, stream=7, **args),
    ]


def kineto(events, **header):
    top = {"schemaVersion": 1, "baseTimeNanoseconds": BASE_TIME, **header}
    return {**top, "traceEvents": events}


def write_kineto(path, events, **header):
    path.write_text(json.dumps(kineto(events, **header)))
    return path


def write_database(path, **tables):
    """Each table is a list of dictionaries."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, rows in tables.items():
            columns = list({column: None for row in rows for column in row})
            names = '", "'.join(columns)
            connection.execute(f'CREATE TABLE {table} ("{names}")')
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                [[row.get(column) for column in columns] for row in rows],
            )
    return path
