"""Switches on each part of PyTorch's tracing that this release allows."""

import secrets
import time
from types import ModuleType

import wrapt

from otel_gpu import _native, threads
from otel_gpu.frameworks import Adapter
from otel_gpu.frameworks.mirror import mirror
from otel_gpu.frameworks.pytorch import calls, internals
from otel_gpu.messages import say
from otel_gpu.schema import SpanName
from otel_gpu.sdk.expectations import UnexpectedInternalsError

_LONGEST_READ = 1.0


class PyTorch(Adapter):
    @staticmethod
    def install(framework: ModuleType) -> None:
        # When nothing is traced, the wrapper only passes the call on.
        wrapt.register_post_import_hook(internals.wrap_backward, "torch.autograd")

    def start(self) -> None:
        torch = self.framework
        if "__version__" not in vars(torch):  # Another package of that name, or half imported.
            return
        lost = "backward passes, steps and operators"
        try:
            internals.check_backward(torch)
            lost = "steps and operators"
            internals.open_library(torch)
        except UnexpectedInternalsError as error:
            say(f"{lost} are not traced in this PyTorch: {error}", once="steps")
            return
        if not internals.can_read_frames():
            say(
                f"PyTorch's {lost} are not traced: this Python's frames cannot be read",
                once="steps",
            )
            return
        self._follow_steps()
        if _native.options().operations:
            self._follow_operators()

    def tick(self) -> None:
        _native.end_overdue_steps()
        self._update_capture()

    def before_flush(self) -> None:
        _native.end_finished_steps()

    def stop(self) -> None:
        _native.follow_steps(False)
        _native.follow_operators(False)
        # The interpreter is about to free the frames of daemon threads.
        deadline = time.monotonic() + _LONGEST_READ
        while _native.reading_frames() and time.monotonic() < deadline:
            threads.sleep(0.001)

    def _follow_steps(self) -> None:
        _native.follow_steps(True)
        try:
            calls.follow(self.framework, self._prepare_step)
        except UnexpectedInternalsError as error:
            _native.follow_steps(False)
            say(f"training steps are not traced in this PyTorch: {error}", once="steps")

    def _follow_operators(self) -> None:
        try:
            internals.hook_operators(self.framework)
        except UnexpectedInternalsError as error:
            say(f"operators are not traced: {error}", once="operators")
        else:
            _native.follow_operators(True)

    def _prepare_step(self) -> None:
        if _native.step_needs_trace():
            if (outer := self.host.process_span).is_valid:
                _native.set_step_trace(outer.trace_id, outer.span_id, outer.trace_flags.sampled)
            else:
                trace_id = secrets.randbits(128)  # Programs seed `random`, and rely on its order.
                sampled = self.host.samples(trace_id, SpanName.TRAINING_STEP)
                _native.set_step_trace(trace_id, 0, sampled)
        self._update_capture()

    def _update_capture(self) -> None:
        mirror(_native.steps_want_capture, self.host.want_capture)
