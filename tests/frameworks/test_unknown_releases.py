"""Where CPython's or PyTorch's internals differ, the part that needs them switches off."""

import sys
import sysconfig
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import nanobind
import pytest

from otel_gpu import messages
from otel_gpu.sdk import threads
from support import programs
from support.steps import phases, steps

INSTRUMENT = """
    import otel_gpu
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider, export
    provider = TracerProvider()
    provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    instrumentor = otel_gpu.GPUInstrumentor()
"""
TYPE_FIELDS = """
    import contextvars, ctypes, gc
    field = lambda kind, words: ctypes.c_void_p.from_address(id(kind) + 8 * words)
    TP_NAME, TP_DEALLOC = 3, 6
"""
LAUNCHES = """
    instrumentor.instrument(), instrumentor.uninstrument(), instrumentor.instrument()
    from support import fake_cuda as cuda
    from support.nvtx import annotate
    cuda.init()
    with span("request"):
        cuda.kernel("in a span")
        with annotate("range"):
            cuda.kernel("in a range")
"""


def test_a_context_whose_map_is_of_another_type(traced):
    rename_map = """
        name = ctypes.create_string_buffer(b"trie")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(name))
        (empty_map,) = gc.get_referents(contextvars.Context())
        field(type(empty_map), TP_NAME).value = ctypes.addressof(name)
    """
    got = traced(TYPE_FIELDS, rename_map, INSTRUMENT, LAUNCHES, flags=None)
    (line,) = got.stderr.splitlines()
    assert line.startswith("otel-gpu: GPU work is not put under the program's spans: ")
    assert got.parent(got.one("in a span"))["gpu.attributed"] is False
    assert got.parent(got.parent(got.one("in a range"))).name == "range"


def test_a_context_that_is_freed_without_our_hook(traced):
    undo_hook = """
        original = field(contextvars.Context, TP_DEALLOC).value
        import otel_gpu._native
        field(contextvars.Context, TP_DEALLOC).value = original
    """
    got = traced(TYPE_FIELDS, undo_hook, INSTRUMENT, LAUNCHES, flags=None)
    (line,) = got.stderr.splitlines()
    assert line.startswith("otel-gpu: a range covers its whole thread: ")
    assert got.owner(got.one("in a span")) == "request"
    assert got.parent(got.parent(got.one("in a range"))).name == "range"


def test_a_later_python_builds_whatever_its_internal_headers_hold(tmp_path):
    (tmp_path / "internal").mkdir()
    for name in "context", "frame", "interpframe_structs":
        (tmp_path / f"internal/pycore_{name}.h").write_text("#error changed\n")
    (tmp_path / "Python.h").write_text(
        "#include_next <Python.h>\n#undef PY_VERSION_HEX\n#define PY_VERSION_HEX 0x036300F0\n"
    )
    folders = tmp_path, "cpp", sysconfig.get_path("include"), nanobind.include_dir()
    sources = [
        path
        for path in programs.ROOT.glob("cpp/**/*.cpp")
        if "#include <internal/" in path.read_text()
    ]
    assert sources
    flags = "-std=c++20", "-fsyntax-only", *(f"-I{folder}" for folder in folders)
    programs.run(["c++", *flags, *sources], cwd=programs.ROOT)


THREADS, EXECUTORS, POOLS = "threading", "concurrent.futures.thread", "multiprocessing.pool"
HOOKED = {
    THREADS: ("threads", "Thread"),
    EXECUTORS: ("a ThreadPoolExecutor's jobs", "_WorkItem"),
    POOLS: ("a ThreadPool's jobs", "ThreadPool"),
}


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        (THREADS, "_bootstrap", "_begin", "no threading.Thread._bootstrap"),
        (THREADS, "(self._bootstrap,", "(self._bootstrap_inner,", "does not use _bootstrap"),
        (THREADS, "._target", "._function", "does not use _target"),
        (EXECUTORS, "def run(self", "def call(self", "no concurrent.futures.thread._WorkItem.run"),
        (EXECUTORS, "= _WorkItem(", "= _Job(", "does not use _WorkItem"),
        (EXECUTORS, "work_item.run(", "work_item.call(", "does not use run"),
        (
            EXECUTORS,
            "\nclass _WorkItem",
            "\nclass _WorkItem: __slots__ = ('run',)\nclass _",
            "hold",
        ),
        (POOLS, "_guarded_task_generation", "_tasks", "no multiprocessing.pool.ThreadPool._guar"),
        (POOLS, "(self, result_job, func,", "(self, func, result_job,", "other parameters"),
        (POOLS, "self._guarded_task_generation", "self._tasks", "does not use _guarded"),
    ],
)
def test_threads_and_pools_that_are_written_otherwise(monkeypatch, capsys, name, old, new, reason):
    spec = find_spec(name)
    source = Path(spec.origin).read_text()
    assert old in source
    changed = module_from_spec(spec)
    with monkeypatch.context() as copy_only:  # The copy must register nothing with this process.
        copy_only.setattr("os.register_at_fork", lambda **_: None)
        copy_only.setattr("threading._register_atexit", lambda _: None)
        exec(source.replace(old, new).replace("\n_main_thread = _MainThread()", ""), vars(changed))
    if name == THREADS:
        monkeypatch.setattr(threads, "threading", changed)
    else:
        monkeypatch.setitem(sys.modules, name, changed)
    monkeypatch.setattr(messages, "_said", set())
    work, owner = HOOKED[name]
    before = dict(vars(getattr(changed, owner)))

    inheritance = threads.ThreadInheritance()
    after = dict(vars(getattr(changed, owner)))
    inheritance.close()

    assert after == before
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"otel-gpu: {work} do not inherit the current span in this Python: ")
    assert reason in line


@pytest.mark.usefixtures("needs_pytorch")
def test_each_part_of_pytorch_switches_off_alone_and_training_runs_on(traced):
    got = traced(
        "import support.before_torch\nfrom support.training_loops import *",
        INSTRUMENT,
        """
        from unittest.mock import patch
        from otel_gpu import _native, messages
        def run(*changes):
            messages._said.clear()
            [change.start() for change in changes]
            instrumentor.instrument()
            model, optimizer = setup()
            [change.stop() for change in changes]
            with launching():
                train(model, optimizer, loader(1))
            instrumentor.uninstrument()
        def compiled_in(module):
            return eval("lambda self, *args, **kwargs: None", vars(module))
        frames_work = _native.python_frames_work
        run(patch("torch.autograd.grad", compiled_in(torch.autograd)))
        run(patch("torch.nn.Module._wrapped_call_impl", None))
        run(patch("torch._C.__file__", "libm.so.6"))
        run(patch.object(_native, "python_frames_work", lambda _: frames_work(object())))
        run(patch("torch._C._TorchDispatchModeKey", None))
        run(patch("torch.amp.GradScaler", None), patch.object(_native, "watch_grad_mode", int))
        """,
        flags=None,
    )
    assert got.stderr.splitlines() == [
        f"otel-gpu: {line}"
        for line in (
            "backward passes, steps and operators are not traced in this PyTorch: "
            "its torch.autograd.grad does not use _engine_run_backward",
            "steps and operators are not traced in this PyTorch: "
            "it has no torch.nn.Module._wrapped_call_impl.__code__",
            "steps and operators are not traced in this PyTorch: "
            "its library lacks _ZN2at15sequence_number4peekEv",
            "PyTorch's steps and operators are not traced: this Python's frames cannot be read",
            "training steps are not traced in this PyTorch: "
            "it has no torch._C._TorchDispatchModeKey.PROXY",
            "steps may lack phases or end late in this PyTorch: "
            "it has no torch.amp.GradScaler.step",
            "steps may lack what FSDP and DDP do before a model in this PyTorch: "
            "its changes of the grad mode cannot be seen",
        )
    ]
    assert [phases(got, step) for step in steps(got)] == ["data forward backward optimizer"]
