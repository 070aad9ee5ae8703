"""Sets the SDK up under the launcher, unless another distro has. The program can replace it."""

import atexit
import os
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

from opentelemetry import metrics, trace

from otel_gpu import threads
from otel_gpu.export import exporter_logs
from otel_gpu.launch import only_recording, own_sdk
from otel_gpu.lifecycle import exits
from otel_gpu.messages import say
from otel_gpu.recording.writer import run_id
from otel_gpu.sdk import (
    default_exporters,
    global_providers,
    internals,
    job,
    private_random,
    repeated_exporters,
    stand_ins,
)
from otel_gpu.sdk.entry_points import entry_points
from otel_gpu.sdk.global_providers import GlobalProvider
from otel_gpu.sdk.providers import (
    exporter_of,
    exporters_of,
    feeders_of,
    logger_provider,
    own_resource,
    readers_of,
    sdk_provider_in,
    update_resource,
)

_shut_down: list[object] = []  # The providers whose `shutdown` has been called.


@cache  # A program may call the launcher's `initialize()` again.
def ensure_sdk() -> None:
    # With no distro to do it, the program itself has set any provider that is there already.
    has_distro = bool(entry_points("opentelemetry_configurator"))
    of_the_program = [] if has_distro else [place.get() for place in _places().values()]
    is_ours = isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    if is_ours:
        with internals.switching_off():
            _configure(internals.CONFIGURATOR.load())
    tracer, meter = trace.get_tracer_provider(), metrics.get_meter_provider()
    _use_private_random(tracer, meter)
    _describe_process(tracer, meter)
    os.register_at_fork(after_in_child=partial(_describe_process, tracer, meter))
    # Another distro's providers would be there without --gpu, but not without `otel-gpu run`.
    look_unset = is_ours or run_id() is not None
    for variable, place in _places().items():
        if variable not in os.environ and not any(place.get() is one for one in of_the_program):
            with internals.switching_off():
                _hold_open(place, look_unset)


def _places() -> dict[str, GlobalProvider]:
    """By the variable that names a provider for each, which the program cannot replace untraced."""
    logger = global_providers.logger()
    return {
        "OTEL_PYTHON_TRACER_PROVIDER": global_providers.TRACER,
        "OTEL_PYTHON_METER_PROVIDER": global_providers.METER,
        **({"OTEL_PYTHON_LOGGER_PROVIDER": logger} if logger else {}),
    }


def _configure(configurator: Any) -> None:
    defaults = {f"OTEL_{signal}_EXPORTER" for signal in ("TRACES", "METRICS")} - set(os.environ)
    os.environ.update(dict.fromkeys(defaults, only_recording.default_exporter()))
    exporter_logs.hide_malformed_headers()
    try:
        with own_sdk.setting_up():
            configurator().configure()
    except Exception as error:
        say(f"nothing is exported; check the OTEL_* settings: {error}")
        return
    finally:
        for name in defaults:  # A program that sets an SDK up itself may read them.
            del os.environ[name]
    exporter_logs.say_failures_once()
    tracer, meter = trace.get_tracer_provider(), metrics.get_meter_provider()
    shut_down_in_time(tracer, meter, logger_provider())

    for signal, provider in ("TRACES", tracer), ("METRICS", meter):
        if not _is_asked_for(signal):
            default_exporters.note(filter(None, map(exporter_of, feeders_of(provider))), tracer)
    for one in tracer, meter, logger_provider():
        repeated_exporters.watch(one)


def _is_asked_for(signal: str) -> bool:
    settings = (
        f"OTEL_{signal}_EXPORTER",
        f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_CONFIG_FILE",
    )
    return any(map(os.getenv, settings))


def _use_private_random(tracer: object, meter: object) -> None:
    """Whichever distro made these providers, the untraced program has none of them."""
    private_random.use_for_ids(tracer)
    private_random.use_for_retries(exporters_of(tracer, meter))
    private_random.use_for_exemplars(meter, readers_of(meter))


def _describe_process(*providers: object) -> None:
    """Gives the program's own data the resource that GPU data has, where the SDK allows it."""
    for provider in providers:
        if resource := own_resource(provider):
            update_resource(provider, job.describe(resource))


def _hold_open(place: GlobalProvider, look_unset: bool) -> None:
    ours = place.get()
    if type(ours) is place.unset_class():
        return
    stand_in = stand_ins.stand_in_for(
        ours, place, place.unset_class() if look_unset else type(ours)
    )

    def give_way() -> None:
        theirs = place.get()
        if sdk_provider_in(theirs) is sdk_provider_in(ours):  # The program has only wrapped ours.
            return
        exporter_logs.leave_others_alone()
        stand_ins.give_way(stand_in, theirs)
        if place is global_providers.METER:
            _stop_collecting(ours)

    place.hold_open(stand_in)
    place.listen(give_way)


def _stop_collecting(meter: Any) -> None:
    """Its readers would go on calling the program's callbacks, and repeating their last values.

    The other providers stay. They send what is queued and what is still open, and then idle.
    """
    if not hasattr(meter, "shutdown") or meter in _shut_down:
        return

    def shut_down() -> None:
        meter.shutdown()
        for reader in readers_of(meter):  # Even now, each would collect once in a forked child.
            internals.READER_COLLECT.set(reader, lambda *_, **__: None)

    atexit.unregister(meter.shutdown)
    # On a thread, since its last export may take ten seconds.
    thread = threads.start("otel-gpu-exit", shut_down)
    atexit.register(exits.deliver_in_time, thread.join)


def shut_down_in_time(*providers: Any) -> None:
    """Replaces the providers' own atexit handlers, which could hold the exit up."""
    shutdowns = [(one, one.shutdown) for one in providers if hasattr(one, "shutdown")]

    def noting(provider: object, shutdown: Callable[..., object]) -> Callable[..., object]:
        @wraps(shutdown)
        def before_the_exit(*args: Any, **kwargs: Any) -> object:
            _shut_down.append(provider)  # The SDK would warn of a second call.
            return shutdown(*args, **kwargs)

        return before_the_exit

    def at_exit() -> None:
        still_open = [shutdown for provider, shutdown in shutdowns if provider not in _shut_down]
        if not exits.deliver_in_time(*still_open):
            for shutdown in still_open:
                shutdown()

    for provider, shutdown in shutdowns:
        # Now, since from Python 3.14 on a handler still runs if it is unregistered at exit.
        atexit.unregister(shutdown)
        provider.shutdown = noting(provider, shutdown)
    atexit.register(at_exit)
