"""The commands take another profiler's file in place of a recording."""

import gzip
import json
import lzma

import pytest
from report.recordings import run_command

from otel_gpu.recording.foreign import nsight
from support.foreign import converted, event, launch, write_kineto


def trace(path, microseconds):
    step = event("user_annotation", "ProfilerStep#1", 1, 2 * microseconds)
    return write_kineto(path, [step, *launch("my_kernel", 2, 3, microseconds)])


def test_report_and_diff(tmp_path):
    before, after = trace(tmp_path / "a.json", 1000), trace(tmp_path / "b.json", 1500)
    assert "my_kernel" in run_command("report", before).stdout
    assert "+50" in run_command("diff", before, after).stdout


def test_upload(tmp_path, receiver):
    path = trace(tmp_path / "a.json", 1000)
    run_command("upload", path, "--endpoint", receiver.endpoint, "--protocol", receiver.protocol)
    assert receiver.data.spans == converted(path).spans
    assert receiver.data.total("gpu.kernel.launches") == 1


def launches(path):
    return [
        row["count"] for row in json.loads(run_command("report", path, "--json").stdout)["kernels"]
    ]


def test_a_database_written_beside_its_trace_does_not_count_twice(tmp_path):
    trace(tmp_path / "a.json", 1000)
    for _ in range(2):
        run_command("report", tmp_path, "--rocpd", tmp_path / "results.db")
    assert launches(tmp_path) == launches(tmp_path / "results.db") == [1]


@pytest.mark.parametrize("option", ["--perfetto", "--rocpd", "--html"])
def test_an_output_does_not_replace_the_input(tmp_path, option):
    before = (path := trace(tmp_path / "trace.json", 1000)).read_bytes()
    assert "would be lost" in run_command("report", tmp_path, option, path, exit_code=1).stderr
    assert path.read_bytes() == before


def test_the_gate_refuses_a_trace_that_is_cut_off(tmp_path):
    whole = write_kineto(tmp_path / "a.json", [*launch("k", 2, 3, 10), *launch("k", 20, 30, 10)])
    (cut := tmp_path / "b.json").write_bytes(whole.read_bytes()[:-30])
    assert launches(cut) == [1]
    assert "unreadable" in run_command("diff", whole, cut, "--fail-over", 5, exit_code=1).stderr


def test_nsights_own_report_beside_its_export_is_no_damage(tmp_path):
    trace(tmp_path / "report.sqlite", 1000)  # A file is known by its content.
    (tmp_path / "report.nsys-rep").write_bytes(nsight.REPORT_MAGIC)
    assert run_command("diff", tmp_path, tmp_path, "--fail-over", 5).stderr == ""


def test_a_named_file_may_be_compressed(tmp_path):
    path = trace(tmp_path / "a.json", 1000)
    run_command("report", path, "--rocpd", database := tmp_path / "a.db")
    (tmp_path / "a.json.xz").write_bytes(lzma.compress(path.read_bytes()))
    (tmp_path / "a.db.gz").write_bytes(gzip.compress(database.read_bytes()))
    assert launches(tmp_path / "a.json.xz") == launches(tmp_path / "a.db.gz") == [1]
