import pytest

NCCL = """
    import ctypes, otel_gpu
    from support.fake_nccl import Communicator, KERNEL, SYMMETRIC_KERNEL, group_end, group_start
"""
# 2.30 sends the same events as 2.29.
releases = pytest.mark.parametrize("release", ["2.27", "2.28", "2.29"])


def facts(span, *names):
    return tuple(span.attributes.get(f"gpu.collective.{name}") for name in names)


@releases
def test_a_collective_is_one_span_timed_by_its_kernel(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        world = Communicator({release!r}, rank=1)
        world.call()
        with span("step"):
            world.call("AllReduce", 1000, "ncclBfloat16", duration=2000)
    """,
    )
    (span,) = got.children(got.work("step"))
    assert (span.name, span["gpu.operation.type"], span.end - span.start) == (
        "all_reduce",
        "collective",
        2000,
    )
    assert {
        key[15:]: value
        for key, value in span.attributes.items()
        if key.startswith("gpu.collective.")
    } == {
        "operation": "all_reduce",
        "library": "nccl",
        "size": 2000,
        "data_type": "bfloat16",
        "rank": 1,
        "ranks": 4,
        "communicator": "0000000000000abc",
        "sequence": 1,
        "id": "0000000000000abc-all_reduce-1",
        "algorithm_bandwidth": pytest.approx(1e9),
        "bus_bandwidth": pytest.approx(1.5e9),
    }
    assert got.total("gpu.collective.size", operation="all_reduce", library="nccl") == 3024
    assert got.points("gpu.collective.duration")[0].count == 2
    assert got.total("gpu.kernel.launches") == got.work("step")["gpu.kernel.count"] == 0


@releases
def test_sizes_and_groups(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        world = Communicator({release!r})
        send, receive = ("Send", 10, "ncclInt64"), ("Recv", 10, "ncclInt64")
        for function in "AllGather", "ReduceScatter", "Broadcast", "Reduce", "Send", "Recv":
            world.call(function, 10, "Unknown")
        world.group(send, receive)
        world.group(*[send, receive] * 4)
        world.group(*[("AllReduce", 1, "ncclFloat32")] * 3)
        world.group(("AllReduce", 1, "ncclFloat32"), ("Broadcast", 1, "ncclInt8"))
        world.call(name=None)
        world.call("Reduce", 5, "ncclOfTheFuture")
    """,
    )
    assert [
        (span.name, *facts(span, "size", "calls", "sequence", "data_type"))
        for span in got.operations
    ] == [
        ("all_gather", 40, None, 0, "uint8"),
        ("reduce_scatter", 40, None, 0, "uint8"),
        ("broadcast", 10, None, 0, "uint8"),
        ("reduce", 10, None, 0, "uint8"),
        ("send", 10, None, None, "uint8"),
        ("receive", 10, None, None, "uint8"),
        ("send_receive", 80, 2, None, "int64"),
        ("all_to_all", 320, None, 0, "int64"),
        ("all_reduce", 12, 3, 0, "float32"),
        ("group", 5, 2, 3, None),
        ("reduce", None, None, 1, None),
    ]


@releases
def test_a_replay_keeps_what_was_known_at_capture(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        world = Communicator({release!r})
        world.call("Broadcast", 7, capture_as=11)
        world.call("AllGather", 9, capture_as=12)
        for captured in 11, 12:
            cuda.cupti().fake_instantiate(ctypes.c_uint64(captured), ctypes.c_uint64(captured + 10))
        for _ in range(2):
            with span("replay"):
                cuda.launch(*(cuda.operation(KERNEL, graph=1, node=node) for node in (21, 22, 23)))
    """,
    )
    assert [(span.name, *facts(span, "size"), got.owner(span)) for span in got.operations] == 2 * [
        ("broadcast", 28, "replay"),
        ("all_gather", 144, "replay"),
        ("all_reduce", None, "replay"),
    ]


@releases
def test_late_children_and_starting_again(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        for id in range(20):
            world = Communicator({release!r}, id=id)
            world.call(), world.late_child(), world.call()
            world.destroy()
    """,
    )
    assert [facts(span, "size") for span in got.operations] == [(1024,)] * 40
    assert len({span["gpu.collective.id"] for span in got.operations}) == 40


def sizes(got):
    return [(span.name, *facts(span, "size", "sequence")) for span in got.operations]


@pytest.mark.parametrize("release", ["2.28", "2.29"])
def test_kernels_that_nccl_does_not_announce(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        world = Communicator({release!r})
        world.call("Broadcast", 1), world.call("AllReduce", 2, name=SYMMETRIC_KERNEL)
        world.group(("Broadcast", 1), ("Broadcast", 2), name="ncclDevKernel_AllGatherV_RING_LL")
        group_start(), world.enqueue("AllReduce", 1), world.enqueue("AllReduce", 3)
        group_end(world.plan(name=SYMMETRIC_KERNEL), world.plan("AllReduce"))
        world.call("AllReduce", 5, name=SYMMETRIC_KERNEL, capture_as=11)
        cuda.launch(cuda.operation(SYMMETRIC_KERNEL, graph=1, node=11))
        world.call("AllReduce", 6)
    """,
    )
    assert sizes(got) == [
        ("broadcast", 4, 0),
        ("all_reduce", 8, 0),
        ("broadcast", 12, 1),
        ("all_reduce", 16, 1),
        ("all_reduce", None, None),
        ("all_reduce", 20, 3),
        ("all_reduce", 24, 4),
    ]


@pytest.mark.parametrize("release", ["2.28", "2.29"])
def test_a_group_around_each_call_does_not_split_the_outer_one(on_fake_cuda, release):
    got = on_fake_cuda(
        NCCL,
        f"""
        world = Communicator({release!r})
        for calls in range(1, 6):
            world.group(*[("Broadcast", 1)] * calls, nested=True)
        all_to_all = [("Send", 1), ("Recv", 1)] * 4
        otel_gpu.pause(), world.group(*all_to_all, nested=True), otel_gpu.resume()
        world.group(*all_to_all, nested=True)
    """,
    )
    assert sizes(got) == [
        *[("broadcast", 4 * calls, sum(range(calls))) for calls in range(1, 6)],
        ("all_to_all", 16, 1),
    ]


def test_an_unannounced_kernel_is_told_by_its_stream(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        first = Communicator("2.29", id=1, stream=1)
        for stream in 2, 1:
            second = Communicator("2.29", id=2, stream=stream)
            group_start(), first.enqueue("Broadcast", 1), second.enqueue("Broadcast", 2)
            group_end(second.plan("Broadcast"), first.plan("Broadcast"))
    """,
    )
    assert [facts(span, "size") for span in got.operations] == [(8,), (4,), (None,), (None,)]


@pytest.mark.parametrize(
    ("blocking", "unseen"),
    [
        (True, "world.call('Broadcast', name=None), cuda.kernel(KERNEL)"),
        (True, "otel_gpu.pause(), world.group(*broadcasts), otel_gpu.resume()"),
        (True, "cuda.kernel(KERNEL), otel_gpu.pause(), world.call('Reduce'), otel_gpu.resume()"),
        (False, "world.call('Broadcast'), cuda.kernel(KERNEL)"),
        (False, "world.group(*broadcasts), world.group(*[('Reduce', 1)] * 2)"),
    ],
)
def test_calls_whose_kernel_is_unseen_describe_no_other(on_fake_cuda, blocking, unseen):
    got = on_fake_cuda(
        NCCL,
        f"""
        world, broadcasts = Communicator("2.29", blocking={blocking}), [("Broadcast", 100)] * 2
        {unseen}
        world.group(("AllReduce", 1), ("AllReduce", 2))
    """,
    )
    assert [facts for facts in sizes(got) if facts[1:] != (None, None)] == [("all_reduce", 12, 0)]


def test_sequence_numbers_stay_in_step_through_a_pause(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        world = Communicator()
        otel_gpu.pause(), world.call(), otel_gpu.resume(), world.call()
    """,
    )
    assert got.one("all_reduce")["gpu.collective.sequence"] == 1


@pytest.mark.parametrize("place", ["variable", "settings file", "library path", "network plugin"])
def test_a_sites_own_plugin_keeps_its_slot(on_fake_cuda, tmp_path, place):
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "NCCL_CONF_FILE": "settings file"}
    if place == "variable":
        variables["NCCL_PROFILER_PLUGIN"] = "theirs"
    else:
        name = {"library path": "libnccl-profiler.so", "network plugin": "libnccl-net.so"}.get(
            place, place
        )
        (tmp_path / name).write_text("NCCL_PROFILER_PLUGIN=theirs\nncclProfiler_v4")
    got = on_fake_cuda(
        NCCL,
        """
        print(os.getenv("NCCL_PROFILER_PLUGIN"))
        Communicator().call()
        Communicator().call(name="ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)")
    """,
        **variables,
    )
    assert got.stdout == f"{variables.get('NCCL_PROFILER_PLUGIN')}\n"
    assert [(span.name, *facts(span, "size", "id")) for span in got.operations] == [
        ("all_reduce", None, None),
        ("collective", None, None),
    ]
    assert got.points("gpu.collective.size") == []


def test_exposed_time_leaves_out_any_spans_kernels(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        now = time.time_ns() + 30 * 10**9  # As on a GPU, nothing starts before its launch.
        with span("communicate"):
            Communicator().call(start=now, duration=1000)
            Communicator().call(start=now + 500, duration=1000)
            cuda.kernel(start=now + 100, duration=200)
            cuda.copy(1, start=now + 400, duration=100)
        with span("compute"):
            cuda.kernel(start=now + 1200, duration=900)
    """,
    )
    assert got.work("communicate")["gpu.collective.exposed_time"] == pytest.approx(1e-6)
    assert "gpu.collective.exposed_time" not in got.work("compute").attributes


def test_collectives_keep_their_spans_beyond_the_first_operations(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        world = Communicator()
        with span("step"):
            for _ in range(30):
                cuda.kernels(1000), world.call(duration=1)
    """,
    )
    assert [span["gpu.collective.sequence"] for span in got.named("all_reduce")] == list(range(30))


def test_a_stuck_collective_shows_while_it_hangs(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        Communicator().call(duration=2_000_000_000)
        cuda.kernel("queued behind it", duration=2_001_000_000)
        time.sleep(2.8)
    """,
        OTEL_METRIC_EXPORT_INTERVAL="100",
    )
    assert 1 < max(got.pending_ages()) < 2.5
    assert got.pending_ages()[-1] == 0


def test_a_collective_that_is_only_queued_or_done_is_not_stuck(on_fake_cuda):
    got = on_fake_cuda(
        NCCL,
        """
        world = Communicator()
        world.call()
        otel_gpu.flush()
        world.call()
        now = time.time_ns()
        cuda.kernel("long", start=now, duration=1_500_000_000)
        world.call(start=now + 1_500_000_000, duration=2_000_000)
        time.sleep(2)
    """,
        OTEL_METRIC_EXPORT_INTERVAL="100",
    )
    assert len(got.pending_ages()) > 5
    assert max(got.pending_ages()) < 0.5
