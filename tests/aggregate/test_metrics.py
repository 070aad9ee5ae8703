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
