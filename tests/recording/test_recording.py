import math

import pytest

from support import programs
from support.otlp import Data

PROGRAM = """
    from opentelemetry import metrics
    metrics.get_meter("app").create_counter("requests").add(2)
    with span("request"):
        cuda.copy(2_000_000)
        cuda.kernel("\\x1b[2Jgemm", duration=3000)
"""


def test_a_recording_needs_no_server(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        programs.EXIT_IF_OTLP,
        PROGRAM,
        "print([name for name in os.environ if name.endswith('_EXPORTER')])",
        flags=["--gpu", "--gpu_output", "my données/run"],
        OTEL_EXPORTER_OTLP_ENDPOINT="",
    )
    assert got.stdout == "[]\n"  # The program's own SDK may read them.
    recorded = Data.from_recording(tmp_path / "my données/run")
    assert recorded.work("request").count == 2
    assert (recorded.total("requests"), recorded.total("gpu.kernel.launches")) == (2, 1)
    title, busy, kernel, copy, dropped = got.stderr.splitlines()
    assert title.endswith("my données/run")
    assert "busy" in busy
    assert kernel.endswith(r"1 x  '\x1b[2Jgemm'")
    assert copy.endswith("2.0 MB  memcpy host_to_device")
    assert dropped.strip() == "dropped: nothing"


def test_with_an_endpoint_both_get_the_same_spans(on_fake_cuda, tmp_path):
    got = on_fake_cuda(PROGRAM, OTEL_GPU_OUTPUT="out")
    assert len(got.spans) == 4
    assert {span.id for span in Data.from_recording(tmp_path / "out").spans} == {
        span.id for span in got.spans
    }


def test_every_kernels_duration_is_kept_for_percentiles(on_fake_cuda, tmp_path):
    durations = [90_000, 3000, 3000, 17, 0]
    on_fake_cuda(
        f"for duration in {durations}: cuda.kernel(duration=duration)", OTEL_GPU_OUTPUT="out"
    )
    (point,) = Data.from_recording(tmp_path / "out").points("gpu.kernel.duration", name="kernel")
    upper_bounds = [
        2 ** ((point.positive.offset + at + 1) / 2**point.scale) * 1e9
        for at, count in enumerate(point.positive.bucket_counts)
        for _ in range(count)
    ]
    assert (point.count, point.zero_count) == (5, 1)
    for bound, duration in zip(upper_bounds, [17, 3000, 3000, 90_000], strict=True):
        assert 0 <= math.log2(bound / duration) < 1 / 2**point.scale


def test_an_unwritable_folder_gets_one_line(on_fake_cuda, tmp_path):
    (tmp_path / "file").touch()
    got = on_fake_cuda(PROGRAM, OTEL_GPU_OUTPUT="file/out")
    assert got.stderr.count("cannot record in") == 1
    assert got.dropped == {"export_failed": 3}
    assert len(got.spans) == 4


def test_a_full_disk_leaves_whole_messages(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        """
        import otel_gpu, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        for name, count in ("before", 1), ("too many", 400), ("after", 1):
            cuda.launch(*(cuda.operation(name, graph=1) for _ in range(count)))
            otel_gpu.flush()
    """,
        OTEL_GPU_OUTPUT="out",
    )
    assert [span.name for span in Data.from_recording(tmp_path / "out").operations] == [
        "before",
        "after",
    ]
    assert got.dropped == {"export_failed": 401}


def test_the_demo(tmp_path):
    demo = programs.ROOT / "examples/opencl_demo.py"
    traced = programs.run([programs.LAUNCHER, "--gpu", "--gpu_output", tmp_path, "python", demo])
    assert traced.stdout == programs.run(["python", demo]).stdout
    assert "500 x  diffuse" in traced.stderr
    recorded = Data.from_recording(tmp_path)
    works = [recorded.children(step)[0] for step in recorded.named("step")]
    assert [work["gpu.kernel.count"] for work in works] == [101] * 5
    assert recorded.total("gpu.busy.time") == pytest.approx(
        sum(work["gpu.busy.time"] for work in recorded.named("gpu.work"))
    )
