"""All that a report says, before it takes a form."""

from dataclasses import dataclass

from otel_gpu.recording.loader import Recording
from otel_gpu.report import caveats, findings, tables
from otel_gpu.report.table import Column, Table


@dataclass(frozen=True)
class Report:
    recording: Recording
    tables: list[Table]
    findings: list[findings.Finding]

    @classmethod
    def of(cls, recording: Recording) -> "Report":
        recording.notes += caveats.incomplete_totals(recording)
        return cls(recording, tables.build(recording), findings.find(recording))

    @property
    def title(self) -> str:
        processes = self.recording.processes
        if len(processes) == 1:
            return processes[0].title
        services = ", ".join(dict.fromkeys(process.service for process in processes))
        hosts = {process.host for process in processes}
        where = f"{len(hosts)} hosts" if len(hosts) > 1 else processes[0].host
        return f"{services}, {len(processes)} processes on {where}"

    def data(self) -> list[Table]:
        """For scripts."""
        keys = "label", "service", "host", "pid", "rank", "has_all_spans", "spans_from"
        rows = [{key: getattr(each, key) for key in keys} for each in self.recording.processes]
        processes = Table("processes", "Processes", [Column(key, key) for key in keys], rows)
        return [processes, *self.tables, findings.as_table(self.findings)]

    def table(self, key: str) -> Table:
        return next(table for table in self.tables if table.key == key)
