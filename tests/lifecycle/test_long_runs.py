"""Work that is long, endless or very plentiful. benchmarks/soak.py goes on for longer.

The rules that go by age are tested in tests/unit, on a clock that need not be waited for.
"""

import pytest


def test_a_long_kernel_keeps_its_parent(on_fake_cuda):
    """It outlasts the second for which the launches beside it are remembered."""
    got = on_fake_cuda("""
        import otel_gpu
        with span("request"):
            cuda.kernel("long", duration=3 * 10**9)
            cuda.kernels(2000, ["beside"])
        assert otel_gpu.flush(60)
    """)
    long = got.one("long")
    assert (long.end - long.start, got.owner(long)) == (3 * 10**9, "request")
    assert sum(work.count for work in got.children(got.one("request"))) == 2001
    assert got.dropped == {}


def test_work_beside_an_endless_kernel_is_exported_meanwhile(on_fake_cuda, receiver, tmp_path):
    receiver.touch_on(b"beside", tmp_path / "beside")
    got = on_fake_cuda("""
        import otel_gpu
        with span("request"):
            cuda.kernel("endless", duration=10**12)
            cuda.kernels(2000, ["beside"])
        while not os.path.exists("beside"):
            otel_gpu.flush(0.05)
    """)
    assert sum(work.count for work in got.children(got.one("request"))) == 2000
    assert got.dropped == {"unfinished": 1}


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


@pytest.mark.slow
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
