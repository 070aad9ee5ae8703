"""Lets a thread, or a job in a pool of threads, inherit the span that started it.

Only the tracer's own ContextVar travels, so the program's spans and variables are as untraced. The
hooks sit below `Thread.start` and `submit`, which other libraries wrap, and no frame of ours is on
the stack while the program's function runs.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import ModuleType
from typing import Any

import wrapt

from otel_gpu import _native
from otel_gpu.messages import say
from otel_gpu.sdk.expectations import UnexpectedInternalsError, expect_parameters, expect_use, find
from otel_gpu.sdk.patches import Patches

_Function = Callable[..., Any]

# Their threads serve every request, whichever one happened to start them.
_POOL_MODULES = ("concurrent.futures.thread", "concurrent.futures.process", "multiprocessing.pool")
# `run` is called in a context that the thread brings along.
_THREADS_BRING_CONTEXTS = sys.version_info >= (3, 14)


class ThreadInheritance:
    def __init__(self) -> None:
        self._patches = Patches()
        self._closed = False
        self._follow("threads", self._follow_threads, threading)
        for module, work, hook in (
            ("concurrent.futures.thread", "a ThreadPoolExecutor's jobs", self._follow_executors),
            ("multiprocessing.pool", "a ThreadPool's jobs", self._follow_thread_pools),
        ):
            wrapt.register_post_import_hook(partial(self._follow, work, hook), module)

    def close(self) -> None:
        self._closed = True
        self._patches.undo()

    def _follow(self, work: str, hook: Callable[[ModuleType], None], module: ModuleType) -> None:
        """The names are private to Python, so each hook checks them all before it changes any."""
        if self._closed:
            return
        try:
            hook(module)
        except UnexpectedInternalsError as error:
            say(f"{work} do not inherit the current span in this Python: {error}", once=work)

    def _follow_threads(self, module: ModuleType) -> None:
        bootstrap = find(module, "Thread._bootstrap")
        expect_use(module, "Thread.start", "_bootstrap")
        expect_use(module, "Thread.run", "_target")
        if _THREADS_BRING_CONTEXTS:
            expect_use(module, "Thread.start", "_context")
        self._patches.replace(module.Thread, "_bootstrap", _OnLookup(_prepare_thread, bootstrap))

    def _follow_executors(self, module: ModuleType) -> None:
        job, run = find(module, "_WorkItem"), find(module, "_WorkItem.run")
        expect_use(module, "ThreadPoolExecutor.submit", "_WorkItem")
        expect_use(module, "_worker", "run")
        if not job.__dictoffset__:
            raise UnexpectedInternalsError("its jobs cannot hold an attribute of ours")
        self._patches.replace(job, "__init__", _noting_span(job.__init__))
        self._patches.replace(job, "run", _OnLookup(_prepare_job, run))

    def _follow_thread_pools(self, module: ModuleType) -> None:
        generate = "_guarded_task_generation"
        expect_parameters(module, "ThreadPool.apply_async", "self", "func")
        expect_parameters(module, f"ThreadPool.{generate}", "self", "result_job", "func")
        for method in "_map_async", "imap", "imap_unordered":
            expect_use(module, f"ThreadPool.{method}", generate)
        pool = module.ThreadPool
        self._patches.replace(pool, "apply_async", _inheriting_apply(pool.apply_async))
        self._patches.replace(pool, generate, _inheriting_map(getattr(pool, generate)))


class _OnLookup:
    """A method that `prepare` may exchange each time it is looked up, before it is called."""

    def __init__(self, prepare: Callable[[Any, _Function], _Function], method: _Function) -> None:
        self._prepare = prepare
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> _Function:
        if instance is None:
            return self._method
        return self._prepare(instance, self._method.__get__(instance, owner))

    def __call__(self, instance: object, /, *args: Any, **kwargs: Any) -> Any:
        """For a library that takes this out of the class's dictionary to wrap it."""
        return self.__get__(instance)(*args, **kwargs)


def _prepare_thread(thread: Any, bootstrap: _Function) -> _Function:
    """`start` looks the new thread's first function up while it is still on the old thread."""
    # A thread may live for ever, so it inherits no remote parent, whose end we would never see.
    span = _native.span_to_inherit(local_only=True)
    target = getattr(thread, "_target", None)
    module = getattr(thread if target is None else target, "__module__", None)
    if span is None or module in _POOL_MODULES:
        return bootstrap
    if _THREADS_BRING_CONTEXTS:
        with suppress(AttributeError, RuntimeError):
            thread._context.run(_native.inherit, span)
    return _native.inheriting(span, bootstrap)


def _noting_span(initialise: _Function) -> _Function:
    @wraps(initialise)
    def initialise_job(job: Any, /, *args: Any, **kwargs: Any) -> None:
        initialise(job, *args, **kwargs)
        job._otel_gpu = _native.span_to_inherit(local_only=False)

    return initialise_job


def _prepare_job(job: object, run: _Function) -> _Function:
    return _native.inheriting(getattr(job, "_otel_gpu", None), run)


def _under_current_span(function: _Function) -> _Function:
    return _native.inheriting(_native.span_to_inherit(local_only=False), function)


def _inheriting_apply(apply_async: _Function) -> _Function:
    @wraps(apply_async)
    def apply(pool: object, func: _Function, *args: Any, **kwargs: Any) -> Any:
        return apply_async(pool, _under_current_span(func), *args, **kwargs)

    return apply


def _inheriting_map(generate_tasks: _Function) -> _Function:
    """Every kind of `map` makes its tasks through this one method."""

    @wraps(generate_tasks)
    def generate(pool: object, job: int, function: _Function, *args: Any) -> Any:
        return generate_tasks(pool, job, _under_current_span(function), *args)

    return generate
