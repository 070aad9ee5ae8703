"""Many launching threads, beside whatever else may go on."""

from collections import Counter


def test_reported_plus_dropped_is_exact_with_the_consumer_stalled(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu
        def launch(index):
            with span(f"t{index}"):
                cuda.kernels(6000, [f"t{index}"])
        cuda.cupti().fake_stall_flushes(True)
        cuda.on_threads(64, launch)()
        cuda.cupti().fake_stall_flushes(False)
        assert otel_gpu.flush(60)
    """)
    reported, dropped = got.total("gpu.kernel.launches"), got.dropped
    works = got.named("gpu.work")
    assert set(dropped) == {"buffer_full", "parent_lost"}
    assert reported + dropped["buffer_full"] == 64 * 6000
    assert sum(work.count for work in works) == reported
    attributed = [work for work in works if work.parent]
    assert 0 < sum(work.count for work in attributed) <= 64 * 6000 - dropped["parent_lost"]
    for work in attributed:
        assert kernel_names(work) == {got.parent(work).name}


def test_pausing_200_times_under_four_launching_threads(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu, threading
        done, rounds = threading.Event(), [0] * 4
        def launch(index):
            name = f"t{index}"
            with span(name):
                while not done.wait(0.0005):
                    cuda.kernels(20, [name])
                    cuda.launch(*(cuda.operation(name, graph=1) for _ in range(5)))
                    rounds[index] += 1
        join = cuda.on_threads(4, launch)
        for _ in range(200):
            otel_gpu.pause()
            cuda.kernel("paused"), time.sleep(0.001)
            otel_gpu.resume()
            with span("resumed"):
                cuda.kernel("resumed"), time.sleep(0.001)
        done.set(), join()
        print(25 * sum(rounds))
        assert otel_gpu.flush(60)
    """)
    assert (got.stderr, got.dropped) == ("", {})
    assert got.total("gpu.kernel.launches", name="paused") == 0
    counts = Counter()
    for work in got.named("gpu.work"):
        owner = got.parent(work)
        assert not owner or kernel_names(work) == {owner.name}
        counts[owner and owner.name] += work.count
    assert counts["resumed"] == 200
    assert counts[None] <= 4 * 200 * 5  # Only a call that is under way at a resume.
    assert counts.total() == got.total("gpu.kernel.launches")
    assert 0 < counts.total() - 200 < int(got.stdout)


def test_one_flush_does_not_cut_another_short(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu
        cuda.kernel("long", duration=700_000_000)
        join = cuda.on_threads(1, lambda _: (time.sleep(0.1), otel_gpu.flush(0)))
        print(otel_gpu.flush(float("inf")))
        join()
    """)
    assert (got.stdout, got.stderr) == ("True\n", "")
    assert got.one("long")


def test_a_profiler_that_looks_cupti_up_shares_it(on_fake_cuda):
    got = on_fake_cuda("""
        profiler = cuda.profiler("libfake_dlsym_profiler.so")
        for _ in range(2):
            assert profiler.profiler_start()
            cuda.on_threads(4, lambda _: [cuda.kernel("profiled") for _ in range(10)])()
            print(profiler.profiler_stop())
            with span("after"):
                cuda.kernel("after")
    """)
    assert (got.stdout.split(), got.stderr) == (["40", "40"], "")
    assert [(kernel.name, got.owner(kernel)) for kernel in got.operations] == [("after",) * 2] * 2
    assert got.dropped == {"other_profiler": 80}


def kernel_names(work):
    return {line.partition(":")[0] for line in work["gpu.top_kernels"]}
