"""One run of tracing, from instrument() to uninstrument() or exit, across forks."""

import atexit
import os
import threading
import time
import weakref
from functools import partial

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from otel_gpu import _native, settings, vendors
from otel_gpu.frameworks import proton, pytorch
from otel_gpu.lifecycle import exits
from otel_gpu.lifecycle.pipeline import Pipeline
from otel_gpu.lifecycle.providers import Providers, SpanWatcher
from otel_gpu.lifecycle.self_signals import before_fatal_signal
from otel_gpu.lifecycle.steering import Steering
from otel_gpu.lifecycle.switch import Switch
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording
from otel_gpu.sdk import job
from otel_gpu.sdk.current_span import SpanPublisher

_EXPORT_PERIOD = 0.5
_SIGTERM_PERIOD = 0.1
_LONGEST_FLUSH = 1e6  # Infinity would overflow a deadline.
# For work that is still running.
_EXIT_TIMEOUT = 0.3
_COLLECTOR_GRACE = 5.0  # For the collector thread, beyond what it was told to wait.


class Run:
    def __init__(
        self, tracer_provider: TracerProvider | None, meter_provider: MeterProvider | None
    ) -> None:
        _native.take_charge()
        self._recording = None
        if folder := settings.OUTPUT.read():
            os.environ[settings.OUTPUT.name] = folder  # A child may have another working directory.
            self._recording = Recording(folder)
        self._spans_per_trace = settings.MAX_SPANS_PER_TRACE.read()
        _native.set_options(settings.encoded())

        self._publisher = SpanPublisher()
        # A sampled TRACEPARENT is a span that is open for as long as we run.
        always = settings.CAPTURE.read() == "all" or self._publisher.inherited.trace_flags.sampled
        self.switch = Switch(on_demand=not always)
        watcher = SpanWatcher(partial(self.flush, metrics=False), self.stop, self.switch)
        self._providers = Providers(tracer_provider, meter_provider, watcher, self._recording)
        self._pytorch = pytorch.PyTorch(self.switch, self._providers, self._publisher.inherited)
        self._forked = False
        self._start()
        self._explains_silence = vendors.install_hooks()
        self._pytorch.start()
        proton.hook()

        atexit.register(self._at_exit)
        before_fatal_signal(partial(self.stop, abrupt=True))
        after_fork = weakref.WeakMethod(self._after_fork)
        os.register_at_fork(after_in_child=lambda: (method := after_fork()) and method())

    def flush(self, timeout: float, *, metrics: bool = True) -> bool:
        if self._stopped.is_set():
            return True
        timeout = min(timeout, _LONGEST_FLUSH) if timeout > 0 else 0.0
        deadline = time.monotonic() + timeout
        _native.end_finished_steps()
        finished = _await(self._capture.flush(timeout), timeout)
        return self._pipeline.flush(deadline, metrics=metrics) and finished

    def stop(self, *, abrupt: bool = False) -> None:
        """Reports what is left. Metric readers can still collect the final totals.

        The end is `abrupt` if no atexit handler will send the program's own data.
        """
        with self._stopping:  # So that the exit waits for a stop on another thread.
            if self._stopped.is_set():
                return
            self._stopped.set()
            self._steering.close()
            try:
                self._pytorch.stop()
                last = self._capture.stop(_EXIT_TIMEOUT)
                self._publisher.close()  # Before any wait, which a Ctrl-C may cut short.
                _await(last, _EXIT_TIMEOUT)
                self._pipeline.finish()
                if abrupt or _native.termination_requested():
                    self._flush_program()
            finally:
                _native.stop_deferring_sigterm()

    def close(self) -> None:
        atexit.unregister(self._at_exit)
        before_fatal_signal(None)
        self.stop()
        self._pipeline.detach(flush=True)
        self._providers.disconnect()

    def _start(self) -> None:
        """Everything that a forked child cannot share with its parent."""
        rank, _, world_size = job.current()
        self._stopped = threading.Event()
        self._stopping = threading.RLock()
        self._capture = _native.Capture(
            self._spans_per_trace, world_size or 1, rank, kernel_durations=bool(self._recording)
        )
        self.switch.control(self._capture)
        self._steering = Steering(self.switch.hold)
        self._pipeline = Pipeline(self._capture, self._providers, self._recording)
        self._providers.connect()
        threading.Thread(
            target=self._export_until_stopped, name="otel-gpu-export", daemon=True
        ).start()

    def _export_until_stopped(self) -> None:
        pumped = time.monotonic()
        while not self._stopped.wait(self._steering.time_to_poll(self._wait_period())):
            try:
                self._steering.obey()
                if _native.termination_requested():  # Put off for us, for two seconds at most.
                    self.stop()
                elif time.monotonic() - pumped >= _EXPORT_PERIOD:
                    pumped = time.monotonic()
                    self._pytorch.end_overdue_steps()
                    self._pipeline.pump()
            except Exception as error:
                say(f"GPU data was lost: {error!r}", once="pump")

    def _wait_period(self) -> float:
        return _SIGTERM_PERIOD if self._capture.has_sources else _EXPORT_PERIOD

    def _flush_program(self) -> None:
        if self._capture.has_sources:
            exits.deliver_in_time(self._providers.flush)
        elif self._recording:
            self._providers.flush_recording()

    def _at_exit(self) -> None:
        self.stop()
        if self._explains_silence and not self._capture.has_sources:
            vendors.explain_silence()

    def _after_fork(self) -> None:
        self._explains_silence = False
        if self._stopped.is_set():
            self._stopping = threading.RLock()  # Its holder may not exist here.
            return
        self._pipeline.detach(flush=False)
        if self._recording:
            self._recording.restart()
        self._start()
        if not self._forked:
            self._forked = True
            exits.before_os_exit(partial(self.stop, abrupt=True))


def _await(flush: _native.Flush, timeout: float) -> bool:
    """Returns whether everything that was launched before it has been reported."""
    deadline = time.monotonic() + timeout + _COLLECTOR_GRACE
    while not flush.done and time.monotonic() < deadline:
        time.sleep(0.001)
    return flush.caught_up
