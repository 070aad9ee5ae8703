"""Run with -s to see the figures that docs/performance.md quotes."""

import json
import statistics
import subprocess
from collections import Counter

import pytest

from support.steps import kernels, lineage, phases, steps

NO_LIMIT = {"OTEL_GPU_MAX_SPANS_PER_TRACE": "0"}
TORCH = """
    import json, torch
    from torch.profiler import ProfilerActivity, profile
    def kernel_times(profiler):
        profiler.export_chrome_trace("profile.json")
        events = json.load(open("profile.json"))["traceEvents"]
        return [event["dur"] / 1e6 for event in events if event.get("cat") == "kernel"]
"""
WARM = "x = torch.ones(1024, device='cuda'); x.add_(1); torch.cuda.synchronize()"


def kernel_counts(got):
    return Counter(got.owner(kernel) for kernel in kernels(got))


@pytest.mark.alone
@pytest.mark.parametrize(
    "program", ["import train; train.main()", "import asyncio, serve; asyncio.run(serve.main())"]
)
def test_totals_agree_with_torch_profiler(traced, program):
    reference = traced(
        TORCH,
        f"""
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            {program}
        print(kernel_times(profiler))
    """,
        flags=None,
    )
    times = json.loads(reference.stdout.splitlines()[-1])
    got = traced(program)
    count, time = got.total("gpu.kernel.launches"), got.total("gpu.kernel.time")
    print(
        f"\n{program}: {count} kernels in {time:.6f} s; "
        f"torch.profiler {len(times)} in {sum(times):.6f} s"
    )
    assert count == len(times) == sum(work["gpu.kernel.count"] for work in got.named("gpu.work"))
    assert time == pytest.approx(sum(times), rel=0.05)
    assert (got.dropped, got.stderr) == ({}, "")


def test_training_kernels_have_their_parents_and_lie_between_launch_and_sync(traced):
    got = traced("import train; train.main(300)", **NO_LIMIT)
    after_launch, before_sync = [], []
    first = steps(got)[0]
    last_sync = {sync.trace: sync for sync in sorted(got.named("sync stream"), key=lambda s: s.end)}
    for kernel in kernels(got):
        phase = got.parent(got.parent(kernel))
        if phase is None:
            assert kernel.start < first.end
            continue
        after_launch.append(kernel["gpu.queue.time"] * 1e6)
        before_sync.append((last_sync[phase.trace].end - kernel.end) / 1e3)
    print(
        f"\n{len(after_launch)} kernels: at least {min(after_launch):.1f} us after launch "
        f"({after_launch.count(0)} at zero), {min(before_sync):.1f} us before the sync returns"
    )
    assert kernel_counts(got)["backward"] > kernel_counts(got)["forward"] > 0
    assert min(after_launch) > 0
    assert min(before_sync) > 0


def test_steps_that_inductor_compiles_or_a_graph_replays(traced):
    got = traced(
        TORCH,
        """
        from torch._dynamo.utils import counters
        torch._dynamo.config.error_on_recompile = True
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()).cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        loss_of = torch.compile(lambda x: model(x).sum(), fullgraph=True)
        for x in torch.utils.data.DataLoader(torch.ones(32, 64), batch_size=8):
            loss_of(x.cuda()).backward()
            optimizer.step(), optimizer.zero_grad()
        assert counters["stats"]["unique_graphs"] == 1

        graph, x = torch.cuda.CUDAGraph(), x.cuda()
        with torch.cuda.graph(graph):
            model(x).sum().backward(), optimizer.step()
        graph.replay(), torch.cuda.synchronize()
    """,
        OTEL_GPU_OPERATIONS="true",
        TORCHINDUCTOR_COMPILE_THREADS="1",
        **NO_LIMIT,
    )
    print([phases(got, step) for step in steps(got)], got.stderr)
    assert [phases(got, step) for step in steps(got)[:4]] == ["data forward backward optimizer"] * 4
    fused = [kernel for kernel in kernels(got) if kernel.name.startswith("triton_")]
    print({(k.name, lineage(got, k), k.attributes.get("gpu.operator.name")) for k in fused})
    assert {lineage(got, k) for k in fused} == {"train.step/forward", "train.step/backward"}
    assert {lineage(got, k) for k in kernels(got) if "gpu.graph.id" in k.attributes} == {""}


def test_times_stay_between_launch_and_sync_on_an_idle_gpu(traced):
    got = traced(
        TORCH,
        WARM,
        """
        for _ in range(1500):
            with span("step"):
                x.add_(1)
                torch.cuda.synchronize()
            time.sleep(0.01)
    """,
        **NO_LIMIT,
    )
    margins = []
    for work in got.named("gpu.work"):
        if work.parent:
            kernel, sync = sorted(got.children(work), key=lambda span: span.name == "sync device")
            margins.append((kernel["gpu.queue.time"] * 1e6, (sync.end - kernel.end) / 1e3))
    for at in range(0, 1500, 100):
        print(
            at,
            [
                round(statistics.median(column), 1)
                for column in zip(*margins[at : at + 100], strict=True)
            ],
        )
    assert len(margins) == 1500
    assert min(map(min, margins)) > 0


def test_interleaved_requests_keep_their_own_kernels(traced):
    got = traced("import asyncio, serve; asyncio.run(serve.main())")
    counts = set()
    for request in got.named("generate"):
        tokens = [span for span in got.children(request) if span.name == "token"]
        assert len(tokens) == request["tokens"]
        for token in tokens:
            (work,) = got.children(token)
            assert token.start < work.start < work.end < token.end
            counts.add(work["gpu.kernel.count"])
    assert len(counts) == 1


def test_graphs_copies_and_fills(traced):
    got = traced(
        TORCH,
        WARM,
        """
        graph = torch.cuda.CUDAGraph()
        torch.cuda._sleep(1)
        with span("capture"), torch.cuda.graph(graph):
            for _ in range(9):
                x.add_(1)
            torch.cuda._sleep(10**9)
        for name in "first", "second":
            with span(name):
                graph.replay()
        torch.cuda.synchronize()
        with span("copies"):
            torch.ones(1000).cuda().clone().cpu()
            torch.ones(500).pin_memory().cuda()
            import ctypes
            fill = ctypes.CDLL("libcuda.so.1").cuMemsetD8_v2
            fill(ctypes.c_void_p(x.data_ptr()), 0, ctypes.c_size_t(64))
            torch.cuda.synchronize()
    """,
    )
    for name in "first", "second":
        nodes = got.children(got.work(name))
        assert len([node for node in nodes if "gpu.graph.id" in node.attributes]) == 10
    assert {
        (
            span.name,
            span.attributes.get("gpu.transfer.size"),
            span.attributes.get("gpu.transfer.pageable"),
        )
        for span in got.children(got.work("copies"))
        if span["gpu.operation.type"] != "sync"
    } == {
        ("memcpy host_to_device", 4000, True),
        ("memcpy device_to_device", 4000, None),
        ("memcpy device_to_host", 4000, True),
        ("memcpy host_to_device", 2000, False),
        ("memset", None, None),
    }
    query = ["nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader"]
    work = got.work("copies")
    assert f"{work['hw.id']}, {work['hw.name']}" in subprocess.check_output(query, text=True)


@pytest.mark.parametrize("busy", ["time.sleep(0.01)", "a @ a"], ids=["then idle", "never idle"])
def test_work_closes_promptly(traced, receiver, tmp_path, busy):
    answer = receiver.answer
    receiver.answer = lambda signal, body: (
        (b"spin_kernel" in body and (tmp_path / "arrived").touch()) or answer(signal, body)
    )
    got = traced(
        TORCH,
        WARM,
        f"""
        a = torch.ones(2048, 2048, device="cuda"); a @ a
        with span("request"):
            torch.cuda._sleep(1000)
        started = time.monotonic()
        while not os.path.exists("arrived") and time.monotonic() < started + 12:
            {busy}
        print(time.monotonic() - started)
    """,
    )
    print(f"\narrived after {got.stdout.strip()} s")
    assert float(got.stdout) < 8  # So not because of the maximum age.


@pytest.mark.parametrize("teardown", ["0", "1"])
def test_torch_profiler_keeps_working(traced, teardown):
    got = traced(
        TORCH,
        WARM,
        """
        def work(name, count):
            with span(name):
                for _ in range(count):
                    x.add_(1)
                torch.cuda.synchronize()
        for turn in range(2):
            work(f"before {turn}", 20)
            started = time.monotonic()
            with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
                work("profiled", 150)
            work(f"after {turn}", 30)
            times = kernel_times(profiler)
            print(json.dumps([len(times), max(times), time.monotonic() - started]))
            time.sleep(0.3)
            work(f"later {turn}", 40)
    """,
        TEARDOWN_CUPTI=teardown,
    )
    print(got.stdout, got.dropped, got.stderr)
    for line in got.stdout.splitlines():
        count, longest, _ = json.loads(line)
        assert count == 150
        assert 0 < longest < 1e-3
    expected = {
        f"{name} {turn}": n
        for name, n in [("before", 20), ("after", 30), ("later", 40)]
        for turn in range(2)
    }
    assert kernel_counts(got) == {None: 2, **expected}
    for kernel in kernels(got):
        if owner := got.parent(got.parent(kernel)):
            assert owner.start < kernel.start < kernel.end < owner.end
    assert got.dropped.keys() == {"other_profiler"}
    assert got.dropped["other_profiler"] >= 300


def test_torch_profiler_with_a_schedule_from_the_very_start(traced):
    got = traced(
        TORCH,
        """
        seen = []
        schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=2, skip_first=0)
        note = lambda profiler: seen.append(len(kernel_times(profiler)))
        with profile(schedule=schedule, on_trace_ready=note) as profiler:
            for step in range(8):
                with span(f"step {step}"):
                    torch.ones(8, device="cuda").add_(1)
                    torch.cuda.synchronize()
                profiler.step()
        print(seen)
    """,
    )
    assert got.stdout == "[4, 4]\n"
    assert kernel_counts(got) == {"step 6": 2, "step 7": 2}


def test_attaching_late(traced):
    got = traced(
        TORCH,
        WARM,
        """
        import otel_gpu
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        provider = TracerProvider()
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        otel_gpu.GPUInstrumentor().instrument(tracer_provider=provider)
        with provider.get_tracer("app").start_as_current_span("request"):
            x.add_(1)
            otel_gpu.pause(), x.add_(1), otel_gpu.resume()
            x.add_(1)
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            x.add_(1)
        print(len(kernel_times(profiler)))
    """,
        flags=None,
    )
    assert (kernel_counts(got), got.stdout) == ({"request": 2}, "1\n")


def test_torchrun_workers_with_data_loaders(traced, tmp_path):
    (tmp_path / "worker.py").write_text(
        "import torch\n"
        "for batch in torch.utils.data.DataLoader(range(80), num_workers=2):\n"
        "    batch.cuda().add_(1)\n"
        "    list(torch.utils.data.DataLoader(range(1), num_workers=1))\n"
    )
    got = traced(
        """
        from support.programs import two_ranks
        two_ranks("worker.py")
    """,
        OMP_NUM_THREADS="1",
    )
    assert [got.total("gpu.kernel.launches", rank=rank) for rank in (0, 1)] == [80, 80]
    assert got.stderr == ""
