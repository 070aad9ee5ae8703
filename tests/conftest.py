import os
import signal
from dataclasses import dataclass

import pytest

from otel_gpu import messages
from support import fake_rocm, programs
from support.otlp import Data
from support.receiver import Receiver

FAKE_CUDA = "from support import fake_cuda as cuda\ncuda.init()\n"
FAKE_ROCM = "from support import fake_rocm as rocm\nrocm.init()\n"


@dataclass
class Result(Data):
    stdout: str = ""
    stderr: str = ""


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def said(monkeypatch, capsys):
    """Starts as a new process would, with no settings. Returns the lines since the last call."""
    for name in list(os.environ):
        if name.startswith("OTEL_") or name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(messages, "_said", set())
    return lambda: capsys.readouterr().err.splitlines()


@pytest.fixture
def receiver(request):
    protocol = getattr(request, "param", os.getenv("RECEIVER_PROTOCOL", "grpc"))
    with Receiver(protocol) as receiver:
        yield receiver


@pytest.fixture
def traced(tmp_path, receiver):
    """Runs a program under the real command, and returns what reached `receiver`."""

    def run(*source, flags=("--gpu",), arguments=(), **options):
        app = programs.write_program(tmp_path, *source)
        launcher = [] if flags is None else [programs.LAUNCHER, *flags]
        process = programs.run(
            [*launcher, "python", app, *arguments], cwd=tmp_path, **{**receiver.environ, **options}
        )
        return Result(receiver.data.traces, receiver.data.metrics, process.stdout, process.stderr)

    return run


@pytest.fixture
def on_fake_cuda(traced):
    """As `traced`, with the fake CUDA started and imported as `cuda`."""
    return lambda *source, **options: traced(FAKE_CUDA, *source, **options)


@pytest.fixture
def on_fake_rocm(traced):
    """As `traced`, with the fake ROCm started and imported as `rocm`."""
    return lambda *source, **options: traced(FAKE_ROCM, *source, **fake_rocm.ENVIRON, **options)
