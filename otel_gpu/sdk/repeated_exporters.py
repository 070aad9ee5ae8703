"""An exporter of the launcher's gives way to one that the program adds for the same endpoint.

FastAPI, for one, adds exporters from the `OTEL_*` settings to whichever providers it finds. With
both at work, every span would arrive twice and every count would be doubled.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from opentelemetry.sdk.metrics.export import MetricReader

from otel_gpu.sdk.providers import endpoint_of, exporter_of, feeders_of

_ADDERS = ("add_span_processor", "add_metric_reader", "add_log_record_processor")
_INTAKES = ("on_end", "on_emit", "emit")  # Of spans, of logs, and of logs in older releases.

_replaced: list[object] = []


def watch(provider: object) -> None:
    """Takes one of the launcher's, before the program has added anything to it."""
    for name in _ADDERS:
        if add := getattr(provider, name, None):
            setattr(provider, name, _then_giving_way(add, feeders_of(provider)))


def is_replaced(feeder: object) -> bool:
    return any(feeder is one for one in _replaced)


def _then_giving_way(add: Callable[..., object], ours: list[Any]) -> Callable[..., object]:
    @wraps(add)
    def add_and_give_way(*args: Any, **kwargs: Any) -> object:
        result = add(*args, **kwargs)
        theirs = {endpoint_of(exporter_of(one)) for one in (*args, *kwargs.values())} - {None}
        for feeder in ours:
            if endpoint_of(exporter_of(feeder)) in theirs:
                _replace(feeder)
        return result

    return add_and_give_way


def _replace(feeder: Any) -> None:
    _replaced.append(feeder)
    if isinstance(feeder, MetricReader):
        exporter_of(feeder).export = _do_nothing
    else:  # A processor still sends what it has queued.
        vars(feeder).update({name: _do_nothing for name in _INTAKES if hasattr(feeder, name)})


def _do_nothing(*_args: object, **_kwargs: object) -> None:
    pass
