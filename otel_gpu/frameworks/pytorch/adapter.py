"""Follows PyTorch's backward passes, training steps and, on request, operators."""

import os
import secrets
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType

import wrapt
from opentelemetry.trace import SpanContext

from otel_gpu import _native
from otel_gpu.frameworks import pytorch_calls
from otel_gpu.lifecycle.providers import Providers
from otel_gpu.lifecycle.sampled_spans import SampledSpans
from otel_gpu.messages import say

# The releases whose headers agree with cpp/pytorch/torch_abi.h.
_OLDEST, _NEWEST = (2, 3), (2, 16)
_NUMBERED_NODES_FROM = (2, 5)
_LONGEST_READ = 1.0


class PyTorch:
    """For one run of tracing. It does nothing until the program imports torch."""

    def __init__(self, switch: SampledSpans, providers: Providers, inherited: SpanContext) -> None:
        self._switch = switch
        self._providers = providers
        self._inherited = inherited
        self._wants_operators = _native.options().operations
        self._stopped = False

    def start(self) -> None:
        _hook_backward()
        wrapt.register_post_import_hook(self._follow, "torch")

    def end_overdue_steps(self) -> None:
        _native.end_overdue_steps()
        self._switch.set_step_open(_native.steps_want_capture())

    def stop(self) -> None:
        self._stopped = True
        _native.follow_steps(False)
        _native.follow_operators(False)
        # The interpreter is about to free the frames of daemon threads.
        deadline = time.monotonic() + _LONGEST_READ
        while _native.reading_frames() and time.monotonic() < deadline:
            time.sleep(0.001)

    def _follow(self, torch: ModuleType) -> None:
        if self._stopped or "__version__" not in vars(torch):
            return
        try:
            _open(torch)
            _native.follow_steps(True)
            pytorch_calls.follow(torch, self._prepare_step)
        except AttributeError as error:
            say(f"steps and operators are not traced in this PyTorch: {error}", once="steps")
            return
        if self._wants_operators and _hook_operators(torch):
            _native.follow_operators(True)

    def _prepare_step(self) -> None:
        if _native.step_needs_trace():
            if (outer := self._inherited).is_valid:
                _native.set_step_trace(outer.trace_id, outer.span_id, outer.trace_flags.sampled)
            else:
                trace_id = secrets.randbits(128)  # Programs seed `random`, and rely on its order.
                _native.set_step_trace(trace_id, 0, self._providers.samples(trace_id, "train.step"))
        self._switch.set_step_open(_native.steps_want_capture())


@cache
def _hook_backward() -> None:
    """Once and for good: when nothing is traced, the wrapper only passes the call on."""
    wrapt.register_post_import_hook(_wrap_backward, "torch.autograd")


def _wrap_backward(autograd: ModuleType) -> None:
    if run_backward := vars(autograd).get("_engine_run_backward"):
        vars(autograd)["_engine_run_backward"] = _native.wrap_backward(run_backward, _get_tracer())


def _get_tracer() -> Callable[[], object]:
    """Native all through, so that torch.compile finds no frame of ours to compile."""
    try:
        extension = sys.modules["torch._C"]
        return partial(extension._get_dispatch_mode, extension._TorchDispatchModeKey.PROXY)
    except (KeyError, AttributeError):
        return type(None)


@cache
def _open(torch: ModuleType) -> None:
    if "_engine_run_backward" not in vars(torch.autograd):
        raise AttributeError("it is older than 2.3")
    if not _native.open_torch(
        os.fsencode(torch._C.__file__),
        os.path.join(torch.__path__[0], ""),
        os.path.join(os.path.dirname(__file__), ""),
        torch.nn.Module._wrapped_call_impl.__code__,
    ):
        raise AttributeError("its library lacks the profiler's functions")


@cache
def _hook_operators(torch: ModuleType) -> bool:
    release = tuple(map(int, torch.__version__.split(".")[:2]))
    if not _OLDEST <= release <= _NEWEST:
        known = " to ".join(f"{major}.{minor}" for major, minor in (_OLDEST, _NEWEST))
        say(f"operators are not traced: they need PyTorch {known}, not {torch.__version__}")
        return False
    _native.hook_operators(release >= _NUMBERED_NODES_FROM and torch.compiled_with_cxx11_abi())
    return True
