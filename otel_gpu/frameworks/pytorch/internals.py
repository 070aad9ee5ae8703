"""Every private name of PyTorch's that our Python uses. A check raises UnexpectedInternalsError."""

import operator
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any, TypeVar

from otel_gpu import _native
from otel_gpu.sdk.expectations import UnexpectedInternalsError, expect_use, find

_Function = TypeVar("_Function", bound=Callable[..., Any])

NEXT_BATCH = "utils.data.dataloader._BaseDataLoaderIter.__next__"
_RUN_BACKWARD = "_engine_run_backward"  # From PyTorch 2.3.

# The releases whose headers agree with cpp/pytorch/torch_abi.h. It is a list and not a test, since
# PyTorch could crash on a callback whose layout is wrong.
_OLDEST, _NEWEST = (2, 3), (2, 16)
_NUMBERED_NODES_FROM = (2, 5)


def wrap_backward(autograd: ModuleType) -> None:
    """What is missing here is reported by check_backward() and on_new_optimizer()."""
    if run_backward := vars(autograd).get(_RUN_BACKWARD):
        get_tracer: Callable[[], object] = type(None)
        with suppress(UnexpectedInternalsError):
            get_tracer = _tracer_getter(sys.modules["torch"])
        vars(autograd)[_RUN_BACKWARD] = _native.wrap_backward(run_backward, get_tracer)


def _tracer_getter(torch: ModuleType) -> Callable[[], object]:
    """Native all through, so that torch.compile finds no frame of ours to compile."""
    return partial(
        find(torch, "_C._get_dispatch_mode"), find(torch, "_C._TorchDispatchModeKey.PROXY")
    )


def check_backward(torch: ModuleType) -> None:
    autograd = find(torch, "autograd")
    find(autograd, _RUN_BACKWARD)
    for function in "backward", "grad":
        expect_use(autograd, function, _RUN_BACKWARD)


@cache
def open_library(torch: ModuleType) -> None:
    module_call = find(torch, "nn.Module._wrapped_call_impl.__code__")
    # The module is read from this function's frame, as its first argument.
    if not module_call.co_argcount or module_call.co_varnames[0] in module_call.co_cellvars:
        raise UnexpectedInternalsError("its modules are called in another way")
    if missing := _native.open_torch(
        os.fsencode(find(torch, "_C.__file__")),
        os.path.join(torch.__path__[0], ""),
        os.path.join(os.path.dirname(__file__), ""),
        module_call,
    ):
        raise UnexpectedInternalsError(f"its library lacks {missing}")


def can_read_frames() -> bool:
    def probe(argument: object) -> bool:
        return _native.python_frames_work(argument)

    return operator.call(probe, object())


@cache
def hook_operators(torch: ModuleType) -> None:
    """After open_library()."""
    release = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    if not _OLDEST <= release <= _NEWEST:
        known = " to ".join(f"{major}.{minor}" for major, minor in (_OLDEST, _NEWEST))
        raise UnexpectedInternalsError(f"they need PyTorch {known}, not {torch.__version__}")
    if missing := _native.open_torch_profiler():
        raise UnexpectedInternalsError(f"PyTorch's library lacks {missing}")
    _native.hook_operators(release >= _NUMBERED_NODES_FROM and torch.compiled_with_cxx11_abi())


def on_new_optimizer(torch: ModuleType, callback: Callable[[object], None]) -> None:
    """PyTorch calls this method for each new or unpickled optimizer, to wrap its class's step()."""
    _tracer_getter(torch)  # Or a backward pass that is only being compiled would end a phase.
    patch_step = find(torch, "optim.Optimizer._patch_step_function")
    base, tracing = torch.optim.Optimizer, find(torch, "compiler.is_dynamo_compiling")
    expect_use(sys.modules[base.__module__], "Optimizer.__init__", "_patch_step_function")

    @wraps(patch_step)
    def patch_step_too(optimizer: object, /, *args: Any, **kwargs: Any) -> Any:
        result = patch_step(optimizer, *args, **kwargs)
        if not tracing():
            callback(optimizer)
        return result

    base._patch_step_function = patch_step_too


def has_been_used(optimizer_class: Any) -> bool:
    return hasattr(optimizer_class.step, "hooked")


def is_from_scheduler(step: object) -> bool:
    return hasattr(step, "_wrapped_by_lr_sched")


def never_compile(function: _Function) -> _Function:
    """Neither it, nor what it calls. Every optimizer has imported Dynamo."""
    disabled: _Function = find(import_module("torch._dynamo"), "disable")(function)
    return disabled


def compile_only_inlined(code: CodeType) -> None:
    """Dynamo still inlines such a function. Where it cannot, the function runs as it is written."""
    find(import_module("torch._dynamo"), "eval_frame.skip_code")(code)


def watch_grad_mode(torch: ModuleType) -> None:
    _native.watch_grad_mode()
    torch.set_grad_enabled(torch.is_grad_enabled())
    if not _native.sees_grad_mode():
        raise UnexpectedInternalsError("its changes of the grad mode cannot be seen")
