"""Tables and findings on stdout. Every name goes in as `Text`, which rich does not interpret."""

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from otel_gpu.report.contents import Report
from otel_gpu.report.findings import Finding
from otel_gpu.report.table import Table
from otel_gpu.units import printable

_WIDTH_IN_A_FILE = 240  # So that a name stays on one line, for grep.
WIDEST_PROSE = 100


def console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE
    return console


def print_report(report: Report, top: int) -> None:
    out = console()
    out.print(Text(printable(report.title), "bold"))
    if not any(table.rows for table in report.tables):
        out.print("\nNo GPU work.")
    else:
        out.print()
        out.print(Text(printable(report.verdict.text)), width=min(out.width, WIDEST_PROSE))
    for table in report.tables:
        print_table(out, table, top)
    traced = report.recording.traced
    counted = traced and all(process.has_totals for process in traced)
    if counted and not report.table("dropped").rows:
        out.print("\n", Text("Dropped:", "bold"), " nothing", sep="")
    out.print("\n", Text("Findings:", "bold"), f" {len(report.findings) or 'none'}", sep="")
    for number, finding in enumerate(report.findings, 1):
        _print_finding(out, number, finding)


def print_table(out: Console, table: Table, top: int) -> None:
    if not table.worth_showing:
        return
    table = table.shown(top)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = [column for column in table.columns if column.brief]
    for column in columns:
        if column.unit:
            grid.add_column(column.heading, justify="right", no_wrap=True)
        else:
            grid.add_column(column.heading, overflow="fold")
    for row in table.rows[: table.most_printed]:
        first, *rest = (column.show(row.get(column.key)) for column in columns)
        grid.add_row(*map(Text, ["  " * int(row.get("depth") or 0) + first, *rest]))
    out.print("\n", Text(table.title, "bold"), sep="")
    out.print(grid)
    if table.caption:
        out.print(Text(table.caption, "dim"))


def _print_finding(out: Console, number: int, finding: Finding) -> None:
    out.print("\n", Text(f"{number}. {finding.kind.title}", "bold yellow"), sep="")
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(style="dim")
    grid.add_column(overflow="fold", max_width=WIDEST_PROSE)
    parts = {"Where": finding.where, "Evidence": finding.evidence, "Try": finding.kind.advice}
    for heading, text in parts.items():
        grid.add_row(heading, Text(printable(text)))
    out.print(Padding(grid, (0, 0, 0, 3), expand=False))
