"""`otel_gpu.read`."""

import html

import pytest
from pytest import approx  # noqa: PT013
from report.recordings import by

import otel_gpu
from support.otlp import Data


@pytest.fixture(scope="module")
def reading(job):
    return otel_gpu.read(str(job))


def test_the_reports_tables_are_those_of_its_json(reading, job_report):
    expected = {key: rows for key, rows in job_report[0].items() if key not in ("version", "notes")}
    expected |= {f"{key}_summary": expected.pop(key) for key in ("spans", "steps")}
    assert {name: reading.table(name).to_pylist() for name in reading.table_names[2:]} == expected
    assert reading.table("calls").schema.field("time").type == "double"  # It has no rows.


def test_every_span_is_a_row_with_its_attributes(reading, job):
    table = reading.table("spans")
    assert len(table) == len(Data.from_recording(job).spans)
    rows = by("span_id", table.to_pylist())
    gemm = next(row for row in rows.values() if row["name"] == "gemm")
    work = rows[gemm["parent_id"]]
    forward = rows[work["parent_id"]]
    step = rows[forward["parent_id"]]
    assert [row["kind"] for row in (gemm, work, step)] == ["operation", "work", "application"]
    assert (gemm["duration"], gemm["gpu.kernel.grid"]) == (approx(100e-6), [1024, 1, 1])
    assert (step["odd"], step["parent_id"], forward["odd"]) == ([True], None, None)
    assert step["trace_id"] == gemm["trace_id"]


def test_every_step_is_a_row(reading):
    rows = reading.table("steps").to_pylist()
    assert [(row["process"], row["number"]) for row in rows] == [
        (f"rank {rank}", number) for rank in (0, 1) for number in range(20)
    ]
    assert {(row["name"], row["operations"], row["idle"]) for row in rows} == {("step", 9, None)}


def test_roll_ups_attributes_of_two_types_and_a_failure(record, folder):
    source = """
        for value in 1, "one":
            with span("request", attributes={"id": value, "name": "mine"}) as request:
                cuda.kernels(100, ["gemm"])
                if value == 1:
                    request.set_status(trace.StatusCode.ERROR)
    """
    record(source, OTEL_GPU_MAX_SPANS_PER_TRACE="40")
    rows = otel_gpu.read(folder).table("spans").to_pylist()
    requests = [row for row in rows if row["name"] == "request"]
    assert [(row["id"], row["attribute.name"], row["failed"]) for row in requests] == [
        ("1", "mine", True),
        ("one", "mine", False),
    ]
    kernels = [row for row in rows if row["name"] == "gemm"]
    assert {row["kind"] for row in kernels} == {"operation", "roll_up"}
    assert sum(row["gpu.operation.count"] or 1 for row in kernels) == 200


def test_a_notebook_gets_the_page_in_a_frame(reading):
    before, page, after = reading._repr_html_().partition(html.escape(reading.html))
    assert before.startswith("<iframe")
    assert "<" not in page
    assert after.endswith("</iframe>")


def test_mistakes_name_their_cause(reading, job, tmp_path):
    with pytest.raises(KeyError, match="there are spans, steps, "):
        reading.table("kernel")
    with pytest.raises(otel_gpu.RecordingError, match="holds no recording"):
        otel_gpu.read(tmp_path)
    with pytest.raises(ValueError, match="is not a step"):
        otel_gpu.read(job, start=1.5)
