"""Wraps the calls that mark a training step, in a way that torch.compile sees through."""

import gc
from collections.abc import Callable
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any

from otel_gpu import _native
from otel_gpu._native import Call
from otel_gpu.frameworks.pytorch import internals
from otel_gpu.messages import say
from otel_gpu.sdk.expectations import UnexpectedInternalsError, find

_Function = Callable[..., Any]

_CALLS = {
    "utils.data.DataLoader.__iter__": Call.ITERATE,
    internals.NEXT_BATCH: Call.FETCH,
    "optim.Optimizer.zero_grad": Call.ZERO_GRAD,
    "amp.GradScaler.step": Call.SCALER,
    "cuda.CUDAGraph.capture_end": Call.CAPTURE,
}

_prepare_step: Callable[[], None]


def follow(torch: ModuleType, prepare_step: Callable[[], None]) -> None:
    """`prepare_step` is called whenever the tracer needs Python before the next step."""
    global _prepare_step
    _prepare_step = prepare_step
    _await_optimizers(torch)


@cache
def _await_optimizers(torch: ModuleType) -> None:
    """Nothing else is wrapped until there is one, so a program that never trains pays nothing."""
    internals.on_new_optimizer(torch, partial(_set_up, torch))
    base = torch.optim.Optimizer
    if any(map(internals.has_been_used, _subclasses(base))):  # We have come late.
        for optimizer in gc.get_objects():
            if issubclass(type(optimizer), base):
                _set_up(torch, optimizer)


def _subclasses(base: Any) -> list[Any]:
    return [each for child in base.__subclasses__() for each in (child, *_subclasses(child))]


def _set_up(torch: ModuleType, optimizer: object) -> None:
    try:
        _wrapper(torch).set_up(optimizer)
    except Exception as error:  # A changed release must not keep the program from training.
        say(f"training steps are not traced in this PyTorch: {error!r}", once="steps")


class _Wrapper:
    def __init__(self, torch: ModuleType) -> None:
        self._tracing = torch.compiler.is_dynamo_compiling
        self._prepare_step: Callable[[], None] = internals.never_compile(lambda: _prepare_step())
        self.set_up = internals.never_compile(self._wrap_step)
        internals.compile_only_inlined(self._wrap(print, Call.SETUP).__code__)
        internals.never_compile(self._wrap_calls)(torch)

    def _wrap_calls(self, torch: ModuleType) -> None:
        for path, call in _CALLS.items():
            owner, _, method = path.rpartition(".")
            try:
                setattr(find(torch, owner), method, self._wrap(find(torch, path), call))
            except UnexpectedInternalsError as error:
                say(f"steps may lack phases or end late in this PyTorch: {error}", once="phases")
        try:
            internals.watch_grad_mode(torch)
        except UnexpectedInternalsError as error:
            say(f"steps may lack what FSDP and DDP do before a model in this PyTorch: {error}")

    def _wrap_step(self, optimizer: Any) -> None:
        kind = type(optimizer)
        if not hasattr(kind.step, "_otel_gpu"):
            kind.step = self._wrap(kind.step, Call.OPTIMIZER)
            kind.step._otel_gpu = True
        # A scheduler that came before us has given the optimizer a step() of its own.
        own: Any = vars(optimizer).get("step")
        if internals.is_from_scheduler(own) and not hasattr(own, "_otel_gpu"):
            step = self._wrap(lambda _, *args, **kwargs: own(*args, **kwargs), Call.OPTIMIZER)
            optimizer.step = wraps(own)(partial(step, own))
        if _native.call_ended(Call.SETUP, True):
            self._prepare_step()

    def _wrap(self, function: _Function, call: Call) -> _Function:
        tracing, prepare_step = self._tracing, self._prepare_step

        @wraps(function)
        def noted(*args: Any, **kwargs: Any) -> Any:
            if tracing() or not args:
                return function(*args, **kwargs)
            closure = args[1] if len(args) > 1 else kwargs.get("closure")
            returned = False
            try:
                if _native.call_started(call, args[0], callable(closure)):
                    prepare_step()
                result = function(*args, **kwargs)
                returned = True
                return result
            finally:
                if _native.call_ended(call, returned):
                    prepare_step()

        return noted


_wrapper = cache(_Wrapper)
