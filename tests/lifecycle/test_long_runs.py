"""Work that is long, endless or very plentiful. benchmarks/soak.py goes on for longer."""


def test_a_long_kernel_and_a_long_root_span(on_fake_cuda, receiver, tmp_path):
    """Together, since each must outlast a limit in real time."""
    receiver.touch_on(b"beside", tmp_path / "beside")
    got = on_fake_cuda(
        """
        import otel_gpu
        with span("request"):
            cuda.kernel("long", duration=20 * 10**9)
            cuda.kernels(2000, ["beside"])
        with span("job"):
            started = time.monotonic()
            for _ in range(20):  # Spends the trace's budget.
                cuda.kernels(10, ["early"]), otel_gpu.flush(0)
            while not os.path.exists("beside"):
                time.sleep(0.05)
            print(time.monotonic() - started)
            time.sleep(max(started + 28 - time.monotonic(), 0))
            otel_gpu.flush()
            time.sleep(3)
            cuda.kernels(2, ["late"])
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="40",
    )
    assert float(got.stdout) < 19
    long = got.one("long")
    assert (long.end - long.start, got.owner(long)) == (20 * 10**9, "request")
    assert sum(work.count for work in got.children(got.one("request"))) == 2001

    job = got.one("job")
    assert sum(work.count for work in got.children(job)) == 200
    late = got.named("late")
    continued = got.parent(late[0])
    assert (len(late), continued.links, continued.parent) == (2, [job.id], "")
    assert continued.trace != job.trace
    assert got.dropped == {}


def test_a_gpu_that_is_never_idle_does_not_starve_export(on_fake_cuda, receiver, tmp_path):
    receiver.touch_on(b"gpu.work", tmp_path / "arrived")
    got = on_fake_cuda("""
        import otel_gpu
        started, launched = time.monotonic(), 0
        while not os.path.exists("arrived"):
            with span("step"):
                cuda.kernel(duration=500_000_000)
            launched += 1
            time.sleep(0.01)
        print(launched, time.monotonic() - started)
        assert otel_gpu.flush()
    """)
    launched, waited = map(float, got.stdout.split())
    assert waited < 9  # Not by a gpu.work span's maximum age.
    assert [got.owner(kernel) for kernel in got.operations] == ["step"] * int(launched)


def test_one_root_span_around_a_million_kernels(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu
        with span("job"):
            for _ in range(20):
                cuda.kernels(50_000, [f"k{i}" for i in range(50)])
                assert otel_gpu.flush(60)  # No GPU launches this fast.
    """)
    job = got.one("job")
    works = got.named("gpu.work")
    assert all(job.id in (work.parent, *work.links) for work in works)
    assert 500 < sum(span.trace == job.trace for span in got.operations) <= 1000
    assert sum(work.count for work in works) == got.total("gpu.kernel.launches") == 10**6
    assert round(sum(work["gpu.operation.time"] for work in works) * 1e9) == 10**6
    assert got.dropped == {}


def test_memory_is_capped_behind_a_kernel_that_never_ends(on_fake_cuda):
    """Of six million launches, at about 100 bytes each, up to a million are remembered."""
    cap = 200e6
    got = on_fake_cuda(f"""
        import otel_gpu
        from support.memory import resident
        with span("job"):
            cuda.kernel("endless", duration=10**12)
            before = resident()
            for _ in range(120):
                cuda.launch_many(50_000, cuda.operation(kind=cuda.MEMCPY)), otel_gpu.flush(0)
            deadline = time.monotonic() + 30
            while resident() - before >= {cap} and time.monotonic() < deadline:
                time.sleep(0.2)  # The last second's launches are kept, however many they are.
            print(resident() - before)
    """)
    assert int(got.stdout) < cap
    assert got.dropped == {"unfinished": 1}
