"""Adapters of other packages, found through their entry points."""

import re
import sys
from importlib import import_module
from importlib.metadata import EntryPoint
from types import ModuleType
from uuid import uuid4

import pytest

from otel_gpu import messages
from otel_gpu.frameworks import Adapter, adapters
from otel_gpu.frameworks.mirror import mirror
from support.programs import ROOT

THIRD_PARTY = """
import threading
from otel_gpu.frameworks import Adapter

class Engine(Adapter):
    ticked = threading.Event()
    def start(self):
        self.framework.adapter = self
        print("start", f"{self.host.process_span.span_id:x}", self.host.samples(1, "engine.step"))
    def tick(self):
        self.ticked.set()
    def before_flush(self):
        print("before_flush")
    def stop(self):
        print("stop")
"""


def test_an_installed_adapter_follows_the_run_once_its_framework_is_imported(
    on_fake_cuda, tmp_path
):
    (guide,) = re.findall(r"```python\n(.+?)```", (ROOT / "docs/adapters.md").read_text(), re.S)
    site = tmp_path / "site"
    for name, text in {
        "plugin-1.dist-info/METADATA": "Name: plugin\nVersion: 1\n",
        "plugin-1.dist-info/entry_points.txt": "[otel_gpu.frameworks]\n"
        "engine = plugin:Engine\nengine = absent:Engine\nbatcher = batcher_otel:Batcher\n",
        "plugin.py": THIRD_PARTY,
        "engine.py": "",
        "batcher_otel.py": guide,
        "batcher.py": "def run_batch(work): work()",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    got = on_fake_cuda(
        """
        import otel_gpu
        ours = [name for name in sys.modules if name.endswith((".proton", ".pytorch"))]
        assert not ours and not {"plugin", "engine"} & set(sys.modules)
        import batcher, engine
        cuda.kernel("unwanted")
        engine.adapter.host.want_capture(True)
        cuda.kernel("wanted")
        batcher.run_batch(lambda: cuda.kernel("batched"))
        assert engine.adapter.ticked.wait(30)
        otel_gpu.flush()
        otel_gpu.GPUInstrumentor().uninstrument()
        print(hasattr(batcher.run_batch, "__wrapped__"))
    """,
        PYTHONPATH=f"{site}:{ROOT / 'tests'}",
        OTEL_GPU_CAPTURE="sampled",
        OTEL_TRACES_SAMPLER="always_on",
        TRACEPARENT="00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00",
    )
    assert got.stdout == "start b7ad6b7169203331 True\nbefore_flush\nstop\nFalse\n"
    assert got.total("gpu.kernel.launches") == 2
    assert got.owner(got.one("batched")) == "batch"
    assert got.stderr == (
        "otel-gpu: the adapter absent:Engine for engine is switched off: "
        "ModuleNotFoundError(\"No module named 'absent'\")\n"
    )


class Host:
    wanted = False

    def want_capture(self, wanted):
        self.wanted = wanted


@pytest.fixture
def register(monkeypatch, tmp_path):
    """Registers adapters for a new framework, and returns a function that imports it."""
    holder, framework = ModuleType(f"adapters_{uuid4().hex}"), f"framework_{uuid4().hex}"
    points = [EntryPoint(f"never_{framework}", "otel_gpu.frameworks:Adapter", "")]
    (tmp_path / f"{framework}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, holder.__name__, holder)
    monkeypatch.setattr(adapters, "entry_points", lambda group: points)
    monkeypatch.setattr(messages, "_said", set())

    def register(**kinds):
        vars(holder).update(kinds)
        points.extend(EntryPoint(framework, f"{holder.__name__}:{name}", "") for name in kinds)
        return lambda: import_module(framework)

    return register


def started():
    running = adapters.Adapters(Host())
    running.start()
    return running


def recording(calls, failing=None):
    """An adapter that notes its calls, and raises in one of them."""

    class Unreadable(Exception):
        def __repr__(self):
            return "two\nlines"

    def note(name):
        calls.append(name)
        if name == failing:
            raise Unreadable

    class Recording(Adapter):
        install = staticmethod(lambda _: note("install"))

        def __init__(self, *arguments):
            super().__init__(*arguments)
            note("init")

        def start(self):
            self.host.want_capture(True)
            note("start")

        def tick(self):
            note("tick")

        def before_flush(self):
            note("before_flush")

        def stop(self):
            note("stop")

    return Recording


LIFE = ["install", "init", "start", "tick", "before_flush", "stop"]


@pytest.mark.parametrize("failing", LIFE)
def test_one_that_raises_gets_one_line_and_is_stopped_alone(register, capsys, failing):
    bad, good = [], []
    import_framework = register(Bad=recording(bad, failing), Good=recording(good))
    running = started()
    import_framework()
    running.tick(), running.before_flush()
    assert running.host.wanted
    running.stop(), running.stop(), running.tick()
    assert not running.host.wanted
    needs_stop = failing not in ("install", "init", "stop")
    assert bad == LIFE[: LIFE.index(failing) + 1] + ["stop"] * needs_stop
    assert good == LIFE
    line = r"otel-gpu: the adapter \w+:Bad for \w+ is switched off: two lines\n"
    assert re.fullmatch(line, capsys.readouterr().err)


def test_each_run_has_its_own_adapter_and_a_stopped_run_only_installs(register):
    calls = []
    import_framework = register(Recording=recording(calls))
    started().stop()
    import_framework()
    assert calls == ["install"]
    for _ in range(2):
        started().stop()
    assert calls == ["install", *["init", "start", "stop"] * 2]


def test_capture_is_on_while_any_adapter_wants_it(register):
    hosts = []

    class Keeping(Adapter):
        def start(self):
            hosts.append(self.host)

    register(First=Keeping, Second=Keeping)()
    running, seen = started(), []
    for index, wanted in (0, True), (1, True), (0, False), (1, False):
        hosts[index].want_capture(wanted)
        seen.append(running.host.wanted)
    assert seen == [True, True, True, False]


def test_a_wrong_entry_point_and_the_loss_of_our_own_are_named(register, monkeypatch, capsys):
    register(function=print)()
    started()
    assert "not a subclass of otel_gpu.frameworks.Adapter" in capsys.readouterr().err
    monkeypatch.setattr(adapters, "entry_points", lambda group: [])
    started()
    assert "entry points are missing" in capsys.readouterr().err


def test_a_flag_that_changes_while_it_is_passed_on_is_passed_on_again():
    written = []
    mirror(lambda: not written, written.append)
    assert written == [True, False]
