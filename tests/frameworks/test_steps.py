"""Real PyTorch, on the GPU if there is one, and otherwise launching on the fake CUDA."""

import json
import re

import pytest

from support import programs
from support.otlp import Data
from support.steps import ONE_BATCH, in_order, kernels, lineage, phases, split, steps

pytestmark = [pytest.mark.usefixtures("needs_pytorch"), pytest.mark.slow]

TWO_BATCHES = "data forward backward data forward backward optimizer"
NO_DATA = "forward backward optimizer"
PHASES = {
    "plain": [ONE_BATCH] * 3,
    "no_loader": [NO_DATA] * 3,
    "no_module": [NO_DATA] * 3,
    "kernel_before_the_first_batch": [ONE_BATCH] * 3,
    "starved": [ONE_BATCH] * 3,
    "accumulation": [TWO_BATCHES] * 2,
    "accumulation_fetched_ahead": ["data forward backward forward backward optimizer"] * 2,
    "two_optimizers": [f"{ONE_BATCH} optimizer"] * 3,
    "adversarial": [ONE_BATCH, NO_DATA] * 2,
    "amp": [ONE_BATCH] * 3,
    "closure": [ONE_BATCH] * 3,
    "teacher": [TWO_BATCHES] * 2,
    "update_in_backward": ["data forward backward"] * 3,
    "update_by_hand": ["data forward backward"] * 3,
    "evaluation_between_epochs": [ONE_BATCH] * 3,
    "evaluation_that_fetches_without_gradients": [ONE_BATCH] * 2,
    "evaluation_that_stops_early": [NO_DATA] * 2,
    "teacher_that_fetches": [ONE_BATCH] * 3,
    "hook_without_gradients": [NO_DATA] * 4,
    "forward_without_gradients": [NO_DATA] * 3,
    "evaluation_with_no_loader": [NO_DATA] * 3,
    "evaluation_with_autocast": [NO_DATA] * 3,
    "evaluation_inside_a_step": [
        "data forward backward forward backward optimizer",
        "data forward backward data forward backward optimizer",
    ],
    "own_spans": [],
    "never_trains": [],
}
LOOPS = "import support.before_torch\nfrom support.training_loops import *"


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """All run in one process, as PyTorch is slow to import. Gives (data, one loop's spans)."""
    folder = tmp_path_factory.mktemp("loops")
    app = programs.write_program(folder, LOOPS, f"run({list(PHASES)})")
    launcher = [programs.LAUNCHER, "--gpu", "--gpu_output", folder]
    process = programs.run(
        [*launcher, "python", app],
        cwd=folder,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    times, got = json.loads(process.stdout), Data.from_recording(folder)
    return got, lambda name, spans: [s for s in spans if times[name][0] < s.start < times[name][1]]


def test_each_loop_has_numbered_steps_with_their_phases(loops):
    got, of = loops
    assert {name: [phases(got, s) for s in of(name, steps(got))] for name in PHASES} == PHASES
    for name, expected in PHASES.items():
        assert [s["gpu.step.number"] for s in of(name, steps(got))] == list(range(len(expected)))
    assert len({step.trace for step in steps(got) if not step.parent}) == len(steps(got))
    assert not [span for span in got.spans if span.parent and not got.parent(span)]
    assert got.dropped == {}

    def homes(name, wanted):
        return {lineage(got, k) for k in of(name, kernels(got)) if wanted(k["gpu.kernel.name"])}

    for name in filter(PHASES.get, PHASES):
        forward = homes(name, lambda kernel: "tanh" in kernel and "backward" not in kernel)
        assert forward == {"train.step/forward"}, name
        assert homes(name, lambda k: "tanh_backward" in k) == {"train.step/backward"}, name
    assert homes("own_spans", lambda kernel: "tanh" in kernel) == {"step"}
    assert homes("hook_without_gradients", lambda kernel: "cos" in kernel) == {"train.step/forward"}

    for name, expected in {
        "evaluation_between_epochs": {"evaluation/forward"},
        "evaluation_that_fetches_without_gradients": {"evaluation/forward"},
        "evaluation_that_stops_early": {"evaluation/forward"},
        "hook_without_gradients": {""},
        "forward_without_gradients": {""},
        "evaluation_with_no_loader": {"", "evaluation/forward"},
        "evaluation_with_autocast": {""},
        "evaluation_inside_a_step": {""},
        "never_trains": {""},
    }.items():
        assert homes(name, lambda kernel: "sin" in kernel) == expected, name

    copies = {(span.name, lineage(got, span)) for span in of("plain", got.spans) if span.parent}
    assert {home for name, home in copies if name == "memcpy host_to_device"} == {"train.step/data"}
    assert {home for name, home in copies if name == "memcpy device_to_host"} == {"train.step"}

    for step in of("starved", steps(got)):
        (data,) = [span for span in got.children(step) if span.name == "data"]
        assert data.end - data.start > 1e8
        assert split(got, step)["idle"] > 0.09
        assert split(got, step)["compute"] > 0


def test_sampled_capture_follows_the_sampler_asked_once_for_each_step(traced):
    got = traced(
        LOOPS,
        """
        from opentelemetry.sdk.trace import sampling
        asked = []
        class EveryThird(sampling.StaticSampler):
            def should_sample(self, context, trace_id, name):
                if name == "train.step":
                    asked.append(f"{trace_id:032x}")
                keep = name == "train.step" and len(asked) % 3 == 1
                return (sampling.ALWAYS_ON if keep else sampling.ALWAYS_OFF).should_sample(
                    context, trace_id, name
                )
        trace.get_tracer_provider().sampler = EveryThird(sampling.Decision.DROP)
        with launching():
            model, optimizer = setup()
            train(model, optimizer, loader(9))
            train(model, optimizer, without_loader(9))
        print(*asked)
    """,
        OTEL_GPU_CAPTURE="sampled",
    )
    asked = got.stdout.split()
    assert [(s["gpu.step.number"], s.trace) for s in steps(got)] == list(enumerate(asked))[:18:3]
    assert [phases(got, step) for step in steps(got)] == [ONE_BATCH] * 3 + [NO_DATA] * 3
    backward = [k for k in kernels(got) if "tanh_backward" in k["gpu.kernel.name"]]
    assert len(backward) == 6
    counted = [p.as_int for p in got.points("gpu.kernel.launches") if "tanh_backward" in str(p)]
    assert 6 <= sum(counted) <= 9


def test_an_inherited_span_holds_the_steps_and_a_flush_reports_the_last(traced):
    trace_id, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
    got = traced(
        LOOPS,
        """
        import otel_gpu
        with launching():
            train(*setup(), without_loader(3))
        time.sleep(1)
        otel_gpu.flush()
        import posix; posix._exit(0)  # os._exit would deliver.
    """,
        TRACEPARENT=f"00-{trace_id}-{parent}-01",
        TRACESTATE="a=1",
    )
    scopes = (scope for one in got.traces for scope in one.resource_spans[0].scope_spans)
    assert {span.trace_state for scope in scopes for span in scope.spans} == {"a=1"}
    assert [(step.trace, step.parent) for step in steps(got)] == [(trace_id, parent)] * 3
    assert sum(split(got, steps(got)[-1]).values()) < 1


def test_instrumenting_late_and_again_leaves_training_as_it_was(traced):
    got = traced(
        LOOPS,
        """
        import inspect, otel_gpu, pickle, random
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        provider = TracerProvider()
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        model, optimizer = setup()
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        signature, numbers = inspect.signature(optimizer.step), random.getstate()
        for _ in range(2):
            otel_gpu.GPUInstrumentor().instrument(tracer_provider=provider)
            with launching():
                train(model, optimizer, loader(2))
                schedule.step()
                otel_gpu.GPUInstrumentor().uninstrument()
                train(model, optimizer, loader(1))
        assert (inspect.signature(optimizer.step), random.getstate()) == (signature, numbers)
        pickle.loads(pickle.dumps(optimizer)).step()
    """,
        flags=None,
    )
    assert [phases(got, step) for step in steps(got)] == [ONE_BATCH] * 4
    assert got.stderr == ""


COMPILED = """
    import json, support.before_torch, torch
    from torch._dynamo.utils import counters
    from support.torch_device import DEVICE, spinning
    from support.training_loops import loader, to_device
    torch._dynamo.config.error_on_recompile = True
    compile = torch.compile(backend="aot_eager")
    class Model(torch.nn.Linear):
        def forward(self, x):
            return spinning(super().forward(x.float())).sum()
    model = Model(4, 4, device=DEVICE)
    whole_model = torch.compile(model, backend="aot_eager", fullgraph=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    update = compile(lambda: optimizer.step())
    for x in loader(3):
        whole_model(to_device(x)).backward()
        update()
    @compile
    def whole_step(x):
        optimizer.zero_grad()
        model(x).backward()
        optimizer.step()
    for x in loader(3):
        whole_step(to_device(x))
    class Traceable(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            model.weight.sub_(model.weight.grad)
    optimizer = Traceable(model.parameters(), {})
    whole_update = torch.compile(lambda: optimizer.step(), backend="aot_eager", fullgraph=True)
    for x in loader(2):
        whole_model(to_device(x)).backward()
        whole_update(), optimizer.zero_grad()
    print(json.dumps([sorted(counters["graph_break"].values()), counters["stats"]]))
"""


def test_torch_compile_sees_nothing_of_ours(traced):
    untraced = traced(COMPILED, flags=None)
    got = traced(COMPILED, OTEL_GPU_OPERATIONS="true")
    assert json.loads(got.stdout) == json.loads(untraced.stdout)
    assert [phases(got, step) for step in steps(got)[:6]] == [ONE_BATCH] * 6
    assert [phases(got, step)[:21] for step in steps(got)[6:]] == ["data forward backward"] * 2
    assert "otel" not in got.stderr


@pytest.mark.parametrize("loop", ["annotated", "annotated_with_no_loader"])
def test_a_programs_ranges_keep_their_work_inside_its_steps(traced, loop):
    got = traced(LOOPS, f"run([{loop!r}])")

    def homes(pattern):
        found = (k for k in in_order(kernels(got)) if re.search(pattern, k["gpu.kernel.name"]))
        return [lineage(got, kernel) for kernel in found]

    assert homes("tanh(?!_backward)")[1:] == ["train.step/iteration/forward/model"] * 3
    assert homes("cos")[1:] == ["train.step/iteration/forward"] * 3
    assert homes("tanh_backward")[1:] == ["train.step/iteration/gradients/backward"] * 3
    assert not [span for span in got.spans if span.parent and not got.parent(span)]
