import pytest

from support.otlp import attributes


@pytest.mark.parametrize("seed", range(3))
def test_busy_time_is_a_union_whatever_the_order(on_fake_cuda, seed):
    got = on_fake_cuda(f"""
        import random
        random.seed({seed})
        intervals = [(random.randrange(100_000), random.randrange(80)) for _ in range(3000)]
        now = time.time_ns() + 10**9
        with span("step"):
            for start, duration in intervals:
                cuda.kernel(start=now + start, duration=duration)
        print(len({{at for start, duration in intervals for at in range(start, start + duration)}}))
        print(sum(duration for _, duration in intervals))
    """)
    union, total = (int(line) / 1e9 for line in got.stdout.split())
    work = got.work("step")
    assert union < total == work["gpu.operation.time"]
    assert union == work["gpu.busy.time"] == got.total("gpu.busy.time")


def test_durations_are_bucketed_with_exemplars(on_fake_cuda):
    got = on_fake_cuda("""
        with span("step"):
            for duration in 1000, 1001, 20_000, 900_000:
                cuda.kernel(duration=duration)
    """)
    (point,) = got.points("gpu.operation.duration", type="kernel")
    counts = dict(zip(point.explicit_bounds, point.bucket_counts, strict=False))
    assert {bound: count for bound, count in counts.items() if count} == {
        1e-6: 1,
        2.5e-6: 1,
        2.5e-5: 1,
        1e-3: 1,
    }
    assert (point.count, point.min, point.max) == (4, 1e-6, 9e-4)
    work = got.work("step")
    assert {(e.trace_id.hex(), e.span_id.hex()) for e in point.exemplars} == {(work.trace, work.id)}


def test_kernel_names_are_capped_but_a_late_hot_one_is_named(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu
        cuda.kernels(2000, [f"early{i}" for i in range(1000)])
        otel_gpu.flush()
        cuda.kernel("late_hot", duration=500_000)
        cuda.kernel("late_cold", duration=1)
    """)
    names = {
        attributes(point.attributes)["gpu.kernel.name"]
        for point in got.points("gpu.kernel.launches")
    }
    assert len(names) == 128 + 2
    assert {"late_hot", "other"} <= names
    assert got.total("gpu.kernel.launches") == 2002


def test_deltas_add_up(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        for count in 5, 7:
            cuda.kernels(count)
            otel_gpu.flush()
    """,
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta",
    )
    launches = [point for _, point in got.history("gpu.kernel.launches")]
    assert [point.as_int for point in launches] == [5, 7, 0]
    assert launches[1].start_time_unix_nano == launches[0].time_unix_nano
    assert [sum(point.bucket_counts) for _, point in got.history("gpu.operation.duration")] == [
        5,
        7,
        0,
    ]
