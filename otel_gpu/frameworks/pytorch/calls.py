"""Wraps the calls that mark a training step, in a way that torch.compile sees through."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import wrapt

from otel_gpu import _native
from otel_gpu._native import Call
from otel_gpu.messages import say

_Function = Callable[..., Any]

_CALLS = (
    ("torch.utils.data.dataloader", "DataLoader.__iter__", Call.ITERATE),
    ("torch.utils.data.dataloader", "_BaseDataLoaderIter.__next__", Call.FETCH),
    ("torch.optim", "Optimizer.zero_grad", Call.ZERO_GRAD),
    ("torch.amp", "GradScaler.step", Call.SCALER),
    ("torch.cuda", "CUDAGraph.capture_end", Call.CAPTURE),
)

_prepare_step: Callable[[], None]


def follow(torch: ModuleType, prepare_step: Callable[[], None]) -> None:
    """`prepare_step` is called whenever the tracer needs Python before the next step."""
    global _prepare_step
    _prepare_step = prepare_step
    _await_optimizers(torch)


@cache
def _await_optimizers(torch: ModuleType) -> None:
    """Nothing else is wrapped until there is one, so a program that never trains pays nothing."""
    base = torch.optim.Optimizer
    # PyTorch calls this for each new or unpickled optimizer, to wrap the step() of its class.
    patch_step, tracing = base._patch_step_function, torch.compiler.is_dynamo_compiling

    @wraps(patch_step)
    def patch_step_too(optimizer: object) -> None:
        patch_step(optimizer)
        if not tracing():
            _set_up(torch, optimizer)

    base._patch_step_function = patch_step_too
    if any(hasattr(each.step, "hooked") for each in _subclasses(base)):  # We have come late.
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
        dynamo = import_module("torch._dynamo")  # Every optimizer imports it.
        self._tracing = torch.compiler.is_dynamo_compiling
        self._prepare_step = dynamo.disable(lambda: _prepare_step())
        self.set_up: Callable[[Any], None] = dynamo.disable(self._wrap_step)
        # Dynamo still inlines a wrapper. Where it cannot, the wrapper runs as it is written.
        dynamo.eval_frame.skip_code(self._wrap(print, Call.SETUP).__code__)
        _native.watch_grad_mode()
        for module, name, call in _CALLS:
            with suppress(AttributeError):
                owner, method, function = wrapt.resolve_path(module, name)
                setattr(owner, method, self._wrap(function, call))

    def _wrap_step(self, optimizer: Any) -> None:
        kind = type(optimizer)
        if not hasattr(kind.step, "_otel_gpu"):
            kind.step = self._wrap(kind.step, Call.OPTIMIZER)
            kind.step._otel_gpu = True
        # A scheduler that came before us has given the optimizer a step() of its own.
        own: Any = vars(optimizer).get("step")
        if hasattr(own, "_wrapped_by_lr_sched") and not hasattr(own, "_otel_gpu"):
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
