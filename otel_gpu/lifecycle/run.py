"""Python's side of a run, from instrument() to uninstrument() or exit, across forks.

The run itself, with its pause state and its recording, is cpp/lifecycle/run.h. This adds what needs
Python: the SDK's providers, the exporters and the frameworks.
"""

import atexit
import math
import os
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import SpanContext, TracerProvider

from otel_gpu import _native, settings, threads, vendors
from otel_gpu.export import descriptors
from otel_gpu.frameworks.adapters import Adapters
from otel_gpu.lifecycle import exits, halt
from otel_gpu.lifecycle.pipeline import Pipeline, wait_for
from otel_gpu.lifecycle.providers import Providers, SpanWatcher
from otel_gpu.lifecycle.sampled_spans import SampledSpans
from otel_gpu.lifecycle.self_signals import before_fatal_signal
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording
from otel_gpu.sdk import unlisted
from otel_gpu.sdk.current_span import SpanPublisher

_EXPORT_PERIOD = 0.5
_RUNNING_WORK_TIMEOUT = 0.3  # As at an exit.


@dataclass
class _AdapterHost:
    process_span: SpanContext
    samples: Callable[[int, str], bool]
    want_capture: Callable[[bool], None]


class Run:
    def __init__(
        self, tracer_provider: TracerProvider | None, meter_provider: MeterProvider | None
    ) -> None:
        _native.leave_runs_to_python()
        descriptors.spare_ours()
        unlisted.keep_unlisted()
        self._recording = None
        if folder := settings.OUTPUT.read():
            os.environ[settings.OUTPUT.name] = folder  # A child may have another working directory.
            self._recording = Recording(folder)
        _native.set_options(settings.encoded())

        self._publisher = SpanPublisher()
        self._sampled = SampledSpans()
        watcher = SpanWatcher(partial(self.flush, metrics=False), self.stop, self._sampled)
        self._providers = Providers(tracer_provider, meter_provider, watcher, self._recording)
        self._adapters = Adapters(
            _AdapterHost(
                self._publisher.inherited, self._providers.samples, self._sampled.set_step_open
            )
        )
        halt.name_needed_code()
        self._start()
        self._explains_silence = vendors.install_hooks()
        self._adapters.start()

        atexit.register(self._at_exit)
        before_fatal_signal(partial(self.stop, abrupt=True))
        exits.before_os_exit(partial(self.stop, abrupt=True))
        exits.before_exec(self._before_exec)
        after_fork = weakref.WeakMethod(self._after_fork)
        os.register_at_fork(after_in_child=lambda: (method := after_fork()) and method())

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def use_providers(self, tracer: TracerProvider | None, meter: MeterProvider | None) -> None:
        self._providers.prefer(tracer, meter)
        self._pipeline.follow_providers()

    def set_paused(self, paused: bool) -> None:
        self._native.paused = paused

    def flush(self, timeout: float, *, metrics: bool = True) -> bool:
        if self._stopped.is_set() or (self._flushed_for_exec and threads.is_ours()):
            return True
        self._adapters.before_flush()
        return threads.without_freezing(partial(self._flush, timeout, metrics))

    def _flush(self, timeout: float, metrics: bool) -> bool:
        flush = self._native.flush(timeout)
        deadline = time.monotonic() + flush.timeout
        finished = wait_for(flush)
        return self._pipeline.flush(deadline, metrics=metrics) and finished

    def stop(self, *, abrupt: bool = False) -> None:
        """Reports what is left. Metric readers can still collect the final totals.

        The end is `abrupt` if no atexit handler will send the program's own data.
        """
        with self._stopping:  # So that the exit waits for a stop on another thread.
            if self._stopped.is_set():
                return
            self._stopped.set()
            try:
                self._adapters.stop()
                last = self._native.stop()
                self._publisher.close()  # Before any wait, which a Ctrl-C may cut short.
                wait_for(last)
                self._pipeline.finish()
                if abrupt or _native.termination_requested():
                    self._flush_program()
            finally:
                self._native.finish()

    def close(self) -> None:
        atexit.unregister(self._at_exit)
        before_fatal_signal(None)
        exits.before_os_exit(None)
        exits.before_exec(None)
        self.stop()
        self._pipeline.detach(flush=True)
        self._providers.disconnect()

    def _start(self) -> None:
        """Everything that a forked child cannot share with its parent."""
        self._stopped = threads.Event()
        self._stopping = threads.RLock()
        self._flushed_for_exec = False
        self._native = _native.start_run(self._recording.writer if self._recording else None)
        # A child starts under the last `otel-gpu pause` or `resume` that reached us.
        os.environ["OTEL_GPU_STEERING"] = self._native.steering_path
        self._sampled.report_to(self._native)
        self._providers.connect()
        self._pipeline = Pipeline(self._native, self._providers, self._recording)
        threads.start("otel-gpu-export", self._export_until_stopped)

    def _export_until_stopped(self) -> None:
        while not self._stopped.is_set():
            _native.wait_for_termination(_EXPORT_PERIOD)
            try:
                if _native.termination_requested():  # Put off for us, for two seconds at most.
                    _native.halt_python_threads()
                    self.stop()
                elif not self._stopped.is_set():
                    self._adapters.tick()
                    self._sampled.report()  # The program may have dropped a span unended.
                    self._pipeline.pump()
            except Exception as error:
                say(f"GPU data was lost: {error!r}", once="pump")

    def _before_exec(self) -> None:
        """Delivers in an exit's time, and stops nothing, since the exec may fail."""
        with self._stopping:
            if self._stopped.is_set():
                return
            if self._native.has_sources:
                self._adapters.before_flush()
                wait_for(self._native.flush(_RUNNING_WORK_TIMEOUT))
                exits.deliver_in_time(partial(self._pipeline.flush, math.inf, metrics=True))
            self._flushed_for_exec = True  # The provider's flush must not wait for the GPU again.
            try:
                self._flush_program()
            finally:
                self._flushed_for_exec = False

    def _flush_program(self) -> None:
        if self._native.has_sources:
            if not exits.deliver_in_time(self._providers.flush):
                self._providers.flush()
        elif self._recording:
            self._providers.flush_recording()

    def _at_exit(self) -> None:
        self.stop()
        if self._explains_silence and not self._native.has_sources:
            vendors.explain_silence()

    def _after_fork(self) -> None:
        self._explains_silence = False
        if self._stopped.is_set():
            self._stopping = threads.RLock()  # Its holder may not exist here.
            return
        self._pipeline.detach(flush=False)
        if self._recording:
            self._recording.restart()
        paused = self._native.paused
        self._start()
        self._native.paused = paused
