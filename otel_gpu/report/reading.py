"""`otel_gpu.read`: a recording in Python and in a notebook."""

import html
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otel_gpu.recording.loader import load
from otel_gpu.recording.window import Bound, Window
from otel_gpu.report import caveats
from otel_gpu.report.contents import Report

if TYPE_CHECKING:
    import pyarrow

_ONE_ROW_EACH = "spans", "steps"


class Reading:
    """All that `otel-gpu report` knows of a recording. A notebook shows it as the page."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._of_report = {
            table.key + "_summary" * (table.key in _ONE_ROW_EACH): table for table in report.data()
        }

    @property
    def notes(self) -> list[str]:
        """What the figures lack, such as a rank or the end of a file."""
        return list(self._report.recording.notes)

    @property
    def table_names(self) -> list[str]:
        return [*_ONE_ROW_EACH, *self._of_report]

    def table(self, name: str) -> "pyarrow.Table":
        """Raises KeyError for a name that is not among `table_names`."""
        from otel_gpu.report import arrow_tables

        if name == "spans":
            return arrow_tables.of_spans(self._report.recording)
        if name == "steps":
            return arrow_tables.of_steps(self._report.steps)
        if name in self._of_report:
            return arrow_tables.of_report(self._of_report[name])
        raise KeyError(f"there is no table {name!r}; there are {', '.join(self.table_names)}")

    @cached_property
    def html(self) -> str:
        """The page, as `--html` writes it."""
        from otel_gpu.report import page

        return page.render(self._report)

    def _repr_html_(self) -> str:
        # In a frame of its own, its styles and scripts stay out of the notebook's.
        return (
            f'<iframe title="GPU report" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 85vh; min-height: 600px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Reading of {self._report.title!r}>"


def read(
    path: str | os.PathLike[str],
    *,
    ranks: Collection[int] = (),
    pids: Collection[int] = (),
    start: int | str | None = None,
    end: int | str | None = None,
) -> Reading:
    """Reads whatever `otel-gpu report` does. `start` and `end` are its `--from` and `--to`.

    Raises `otel_gpu.RecordingError` if nothing there can be read, and OSError if it is not there.
    """
    first, last = (None if bound is None else Bound.parse(str(bound)) for bound in (start, end))
    window = Window.between(first, last)
    recording = load(Path(path).expanduser(), ranks=ranks, pids=pids, window=window)
    report = Report.of(recording)
    recording.notes += caveats.repeated_runs(recording)
    return Reading(report)
