"""The commands take another profiler's file in place of a recording."""

from report.recordings import run_command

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
