"""Keeps what the SDK does for us away from the program's random numbers.

The SDK draws from the global `random` for ids, for the jitter of retries and for exemplars. A
program that seeds it would repeat trace ids, and would draw other numbers than it does untraced.
But the draws of an SDK that the program set up itself are part of its untraced behaviour, and must
stay. So only the objects that are ours, and the calls that we make, get a generator of our own.
"""

import os
import random
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, ParamSpec, TypeVar

from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Sampler

from otel_gpu.sdk import internals

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Their modules' names for the global generator are redirected. Ids need no redirection.
_PACKAGES = ("opentelemetry.exporter.", "opentelemetry.sdk.metrics.")

# Not SystemRandom, which would give up the GIL for each id.
_generator = random.Random()
os.register_at_fork(after_in_child=_generator.seed)
_drawing_for_us = ContextVar("otel_gpu_private_random", default=False)


def privately(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """While the result runs, the SDK and the exporters that are loaded by now use our generator."""
    _redirect_loaded_modules()

    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        token = _drawing_for_us.set(True)
        try:
            return function(*args, **kwargs)
        finally:
            _drawing_for_us.reset(token)

    return call


def is_working_for_us() -> bool:
    """Whether the caller runs inside a function that `privately` returned."""
    return _drawing_for_us.get()


def use_for_ids(tracer_provider: object) -> None:
    """Unless the user has chosen a generator."""
    ids = getattr(tracer_provider, "id_generator", None)
    if type(ids) is RandomIdGenerator and not os.getenv("OTEL_PYTHON_ID_GENERATOR"):
        # In place, since any tracer that exists already holds this object.
        vars(ids).update(generate_span_id=partial(_id, 64), generate_trace_id=partial(_id, 128))


def use_for_retries(exporters: Iterable[Any]) -> None:
    for exporter in exporters:
        with suppress(AttributeError):
            exporter.export = privately(exporter.export)


def use_for_exemplars(meter_provider: object, readers: Iterable[object]) -> None:
    """Each reader samples exemplars of its own, as the program takes a measurement."""
    storages = internals.METRIC_READERS.find(meter_provider) or {}
    for storage in (storages[reader] for reader in readers if reader in storages):
        with internals.switching_off():
            consume = internals.CONSUME_MEASUREMENT.get(storage)
            internals.CONSUME_MEASUREMENT.set(storage, privately(consume))


def sampler_draws(sampler: object) -> bool:
    """Whether a method of it, or of a sampler inside it, names the global generator.

    The SDK's own do not. A program's module is not ours to redirect.
    """
    samplers = [sampler]
    for each in samplers:
        if any(_names_generator(item) for cls in type(each).__mro__ for item in vars(cls).values()):
            return True
        parts = getattr(each, "__dict__", {}).values()
        samplers.extend(one for one in parts if isinstance(one, Sampler) and one not in samplers)
    return False


def _id(bits: int) -> int:
    return _generator.getrandbits(bits) or _id(bits)


def _names_generator(item: object) -> bool:
    if not isinstance(item, FunctionType):
        return False
    named = (item.__globals__.get(name) for name in item.__code__.co_names)
    return any(value is random or _is_global_draw(value) for value in named)


def _is_global_draw(value: Any) -> bool:
    """As `from random import randrange` gives."""
    is_method = type(value) in (MethodType, BuiltinMethodType)
    return is_method and getattr(random, value.__name__, None) is value


class _RedirectedModule:
    def __getattr__(self, name: str) -> Any:
        ours = _drawing_for_us.get() and hasattr(_generator, name)
        return getattr(_generator if ours else random, name)


_redirected = _RedirectedModule()


def _draw(name: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(_redirected, name)(*args, **kwargs)


def _redirect_loaded_modules() -> None:
    for module_name, module in sys.modules.copy().items():
        if not module_name.startswith(_PACKAGES):
            continue
        for name, value in getattr(module, "__dict__", {}).copy().items():
            if value is random:
                setattr(module, name, _redirected)
            elif _is_global_draw(value):
                setattr(module, name, partial(_draw, value.__name__))
