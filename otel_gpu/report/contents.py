"""All that a report says, before it takes a form."""

from dataclasses import dataclass

from otel_gpu.recording.loader import Recording
from otel_gpu.report import caveats, findings, tables
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.steps import Steps
from otel_gpu.report.table import Column, Table
from otel_gpu.report.verdict import Verdict


@dataclass(frozen=True)
class Report:
    recording: Recording
    tables: list[Table]
    findings: list[findings.Finding]
    verdict: Verdict
    steps: list[Steps]  # By process, and in each the name with most GPU time first.

    @classmethod
    def of(cls, recording: Recording) -> "Report":
        recording.notes += caveats.incomplete_totals(recording)
        analysis = Analysis.of(recording)
        found = findings.find(analysis)
        verdict = Verdict.of(analysis, found)
        return cls(recording, tables.build(analysis), found, verdict, analysis.steps)

    @property
    def title(self) -> str:
        processes = self.recording.processes
        if len(processes) == 1:
            return processes[0].title
        services = ", ".join(dict.fromkeys(process.service for process in processes))
        hosts = {process.host for process in processes}
        where = f"{len(hosts)} hosts" if len(hosts) > 1 else processes[0].host
        return f"{services}, {len(processes)} processes" + f" on {where}" * bool(where)

    def data(self) -> list[Table]:
        """For scripts."""
        keys = "label", "service", "host", "pid", "rank", "has_all_spans", "spans_from"
        rows = [{key: getattr(each, key) for key in keys} for each in self.recording.processes]
        processes = Table("processes", "Processes", [Column(key, key) for key in keys], rows)
        return [self.verdict.as_table(), processes, *self.tables, findings.as_table(self.findings)]

    def table(self, key: str) -> Table:
        return next(table for table in self.tables if table.key == key)
