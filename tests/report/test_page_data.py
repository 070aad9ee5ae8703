"""What the page is given to draw. test_page.py tries the page itself."""

import base64
import json
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest
from report import recordings
from report.scripted_spans import Script

from otel_gpu.recording.loader import load
from otel_gpu.recording.points import Amount
from otel_gpu.report import captured_series
from otel_gpu.report.contents import Report
from otel_gpu.report.page import attributes, slowest, timeline
from otel_gpu.report.page.nested_work import nest_work
from otel_gpu.report.series import BUSY, Series
from otel_gpu.schema import Metric
from support.otlp import Data


@pytest.fixture(scope="module")
def one_kernel(tmp_path_factory):
    recordings.record(folder := tmp_path_factory.mktemp("one kernel"), "kernel(1)")
    return folder


@pytest.fixture
def script(one_kernel, folder):
    return Script(shutil.copytree(one_kernel, folder))


def inflate(text):
    return zlib.decompress(base64.b64decode(text))


def unpack(column):
    planes = np.frombuffer(inflate(column["data"]), "u1").reshape(int(column["type"][1]), -1)
    values = np.frombuffer(planes.T.tobytes(), column["type"])
    return (values.cumsum() if column["differences"] else values).tolist()


def attributes_of_each(recording):
    packed = attributes.pack_attributes(recording, np.arange(recording.spans.count))
    sets = list(map(json.loads, inflate(packed["lines"]).splitlines()))
    lines, firsts, measurements = map(unpack, packed["columns"].values())

    def of(line, first):
        measured = iter(measurements[first:])
        return {key: value[0] if value else next(measured) for key, *value in sets[line - 1]}

    return [line and of(line, first) for line, first in zip(lines, firsts, strict=True)], len(sets)


def roughly(value):
    return pytest.approx(value, 1e-7) if isinstance(value, float) else value


def bars(script, folder):
    """Of the scripted work: start, end, busy, operations, depth, and whether busy is a bound."""
    script.write()
    nested = nest_work(load(folder).spans)
    work = nested.work
    times = (work["start"] - script.origin) / 1e6, (work["end"] - script.origin) / 1e6
    columns = *times, work["busy"] * 1e3, work["operations"], nested.depths, nested.is_bound
    return np.column_stack(columns).round(3).tolist()[1:]


def test_a_steps_bar_includes_its_phases(script, folder):
    script.steps([7, 8], {})
    assert bars(script, folder)[2:] == [[12, 20, 8, 1, 1, False], [10, 20, 8, 1, 0, False]]


def test_work_that_a_step_reports_late_lies_inside_its_bar(script, folder):
    step = script.span("train.step", 0, 10)
    split = {"gpu.step.compute_time": 0.004, "gpu.step.idle_time": 0.006}
    script.work(0, 10, step, busy=0, operations=0, attributes=split)
    script.work(11, 12, step, busy=1)
    script.work(1, 5, script.span("forward", 1, 2, step), busy=4)
    assert bars(script, folder) == [[0, 10, 4, 2, 0, 0], [11, 12, 1, 1, 1, 0], [1, 5, 4, 1, 1, 0]]


def test_any_spans_bar_includes_the_work_inside_it_on_that_device(script, folder):
    request = script.span("request", 0, 20)
    script.work(15, 16, request, busy=1)
    layer = script.span("layer", 1, 2, script.span("model", 1, 3, request))
    script.work(2, 9, layer, busy=5, operations=3)
    script.work(0, 30, layer, busy=30, attributes={"hw.id": "another"})
    assert bars(script, folder) == [[2, 16, 6, 4, 0, 1], [2, 9, 5, 3, 1, 0], [0, 30, 30, 1, 0, 0]]


def test_none_of_a_long_spans_several_bars_stands_for_all_of_it(script, folder):
    job = script.span("job", 0, 20)
    script.work(0, 9, job, busy=1), script.work(10, 19, job, busy=2)
    script.work(3, 12, script.span("part", 3, 4, job), busy=4)
    assert bars(script, folder) == [[0, 9, 1, 1, 0, 0], [10, 19, 2, 1, 0, 0], [3, 12, 4, 1, 0, 0]]


def test_every_attribute_is_there_as_protobuf_reads_it(script, folder):
    script.steps(range(10), {})
    # The text ends as a double's encoding does.
    own = {"id": 2**63 - 1, "loss": 0.1234567891234, "gpu.note": 'é"\n\x12\x09\x2112345678'}
    script.span("request", 0, 1, attributes={**own, "gpu.vast": 1e300, "tags": ["a", "b"]})
    script.write()
    packed, sets = attributes_of_each(load(folder))
    assert packed == [
        {key: roughly(value) for key, value in span.attributes.items()}
        for span in Data.from_recording(folder).spans
    ]
    assert packed[-1].items() > own.items()
    # The first kernel and its work, a request, ten steps, and four that the steps' parts share.
    assert sets == 2 + 1 + 10 + 4


def test_spans_beyond_the_room_for_attributes_get_none(script, folder, monkeypatch):
    for text in "a" * 3000, "b", "a" * 3000:
        script.span("request", 0, 1, attributes={"text": text, "gpu.x": 0.5})
    script.write()
    monkeypatch.setattr(attributes, "MOST_BYTES", 3000)
    kept = {"text": "a" * 3000, "gpu.x": 0.5}
    assert attributes_of_each(load(folder))[0][2:] == [kept, 0, kept]


def test_a_file_that_is_removed_meanwhile_costs_only_its_attributes(script, folder):
    recording = load(folder)
    recording.processes[0].files.path("traces").unlink()
    assert attributes_of_each(recording) == ([0, 0], 0)
    assert "which was removed meanwhile" in recording.notes[-1]


@pytest.mark.parametrize(("room", "operations", "links"), [(55, 4, 9), (26, 0, 4)])
def test_a_full_timeline_keeps_steps_before_operations(
    script, folder, monkeypatch, room, operations, links
):
    script.steps(range(10), {}), script.write()
    monkeypatch.setattr(timeline, "_MOST_SPANS", room)
    report = Report.of(load(folder))
    built = timeline.build(report.recording, report.steps)
    rows = [row for row in built.data["rows"] if row["kind"] == "operations"]
    assert sum(row["stop"] - row["first"] for row in rows) == operations
    assert f"Only {room} of 62 spans" in built.caption
    assert sum("link" in row for row in slowest.linked_table(report, built.place_of).rows) == links


def test_a_plot_of_many_requests_keeps_the_slow_and_the_failed(script, folder, monkeypatch):
    for number in range(300):
        start, status = 10 * number, {"code": 2 if number == 77 else 0}
        request = script.span("GET", start, start + (900 if number == 123 else 5), status=status)
        script.work(start, start + 1, request, busy=1)
    script.write()
    monkeypatch.setattr(slowest, "_POINTS", 30)
    report = Report.of(load(folder))
    built = timeline.build(report.recording, report.steps)
    (plot,) = slowest.plots(report, built.place_of)
    traces = {trace["name"]: trace for trace in plot["data"]}
    assert (len(traces["took"]["x"]), traces["failed"]["x"]) == (30, [77])
    assert 123 in traces["slow"]["x"]
    numbers = unpack(built.data["columns"]["number"])
    assert [numbers[span] for span in traces["took"]["customdata"]] == traces["took"]["x"]


@pytest.mark.parametrize(
    ("captured", "first_work", "busy", "expected"),
    [
        (10, 95, [0, 20], [(90, 40), (100, 20)]),
        (30, 75, [10, 50], [(70, 80), (80, 50), (100, 50)]),
        (5, 60, [10, 50], [(60, 40), (80, 50), (100, 50)]),  # It paused, as its work shows.
        (5, None, [10, 0], [(0, 10), (80, 0), (100, 0)]),  # It paused, and has no spans.
    ],
)
def test_plots_begin_where_capture_began(
    one_kernel, monkeypatch, captured, first_work, busy, expected
):
    recording = load(one_kernel)
    (process,) = recording.processes
    (point,) = process.last[Metric.CAPTURE_TIME]
    process.last[Metric.CAPTURE_TIME] = [point._replace(amount=Amount(captured), time=100 * 10**9)]
    work = recording.spans.work[: bool(first_work)].copy()
    work["start"] = (first_work or 0) * 10**9
    recording.spans = replace(recording.spans, work=work, operations=recording.spans.operations[:0])
    values = [(0, busy[0]), (80 * 10**9, busy[1]), (100 * 10**9, busy[1])]
    device = next(recording.devices())
    every = [Series(device, name, values) for name in (BUSY, "Power (W)")]
    monkeypatch.setattr(captured_series, "read_series", lambda _: every)
    of_busy, of_power = (each.values for each in captured_series.captured_series(recording))
    assert [(time / 1e9, value) for time, value in of_busy] == expected
    assert of_power[0] == (of_busy[0][0], busy[len(expected) == 2])
