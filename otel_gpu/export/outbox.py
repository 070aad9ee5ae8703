"""A bounded queue to one destination, with its own thread so that none can stall another."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from opentelemetry.instrumentation.utils import suppress_instrumentation

from otel_gpu import threads
from otel_gpu._native import Loss
from otel_gpu.export import exit_deadline, http_pools
from otel_gpu.export.clock import SYSTEM_CLOCK, Clock
from otel_gpu.messages import say

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 5.0
_GIVE_UP_AFTER = 120.0


class Request(NamedTuple):
    body: bytes
    items: int  # What is lost if it does not arrive.


class UndeliveredError(Exception):
    """`status` is the server's answer, if it gave one: HTTP's number, or the name of gRPC's."""

    def __init__(
        self, reason: str, *, retry: bool, retry_after: float = 0.0, status: int | str | None = None
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.retry = retry
        self.retry_after = retry_after


class Sender(Protocol):
    name: str

    def send(self, body: bytes, time_limit: float) -> int:
        """Returns how many items the destination rejected, or raises UndeliveredError."""


def say_undelivered(destination: str, reason: str) -> None:
    say(
        f"cannot deliver to {destination} ({reason}); set OTEL_EXPORTER_OTLP_ENDPOINT to a running "
        "collector, or OTEL_GPU_OUTPUT to a folder",
        once="undelivered",
    )


def backoffs() -> Iterator[float]:
    """The waits between one request's tries. They vary, or a job's ranks would retry as one."""
    backoff = _FIRST_BACKOFF
    while True:
        yield backoff * random.SystemRandom().uniform(0.8, 1.2)
        backoff = min(2 * backoff, _LONGEST_BACKOFF)


def close_all(outboxes: Collection["Outbox"]) -> None:
    with exit_deadline.next_wait() as seconds:
        for outbox in outboxes:
            outbox.begin_closing(seconds)
        for outbox in outboxes:
            outbox.finish_closing()


class Outbox:
    def __init__(
        self,
        sender: Sender,
        max_bytes: int,
        count_lost: Callable[[Loss, int], None],
        pace_worth_waiting_for: float = math.inf,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        http_pools.keep_apart()
        self._clock = clock
        self._pace = pace_worth_waiting_for
        self._sender = sender
        self._max_bytes = max_bytes
        self._count_lost = count_lost
        self._changed = threads.Condition()
        self._requests: deque[Request] = deque()  # The first one is being sent.
        self._bytes = 0
        self._thread: threads.Thread | None = None
        self._closing: exit_deadline.Deadline | None = None
        self._answered = False  # Since it began to close.
        self.failures = 0

    def put(self, request: Request) -> None:
        with self._changed:
            if self._bytes >= self._max_bytes or self._closing:
                self._lose(Loss.QUEUE_FULL, request.items)
                return
            self._requests.append(request)
            self._bytes += len(request.body)
            self._changed.notify_all()
            if self._thread is None:
                self._start_thread()

    def wait_until_empty(self, deadline: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._requests, deadline - time.monotonic())

    def begin_closing(self, seconds: float) -> None:
        with self._changed:
            self._closing = exit_deadline.Deadline(seconds, self._pace, self._clock)
            self._changed.notify_all()

    def finish_closing(self) -> None:
        """Waits for as long as it may, and counts the rest as lost."""
        if self._thread is None:
            self._deliver_until_closed()
        with self._changed:
            while self._requests and self._time_left() > 0:
                self._changed.wait(self._time_left())
            if self._requests:
                say_undelivered(self._sender.name, "too slow" if self._answered else "no answer")
                exit_deadline.note_giving_up()
                self._lose(Loss.EXPORT_FAILED, sum(request.items for request in self._requests))
                self._requests.clear()

    def _start_thread(self) -> None:
        # Python 3.12.0 to 3.12.2 start none at exit. Then finish_closing() does the work.
        with suppress(RuntimeError):
            self._thread = threads.start("otel-gpu-send", self._deliver_until_closed)

    def _time_left(self) -> float:
        return self._closing.left() if self._closing else _GIVE_UP_AFTER

    def _lose(self, reason: Loss, items: int) -> None:
        self.failures += 1
        self._count_lost(reason, items)

    def _deliver_until_closed(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._requests or self._closing)
                if not self._requests or self._time_left() <= 0:
                    return
                request = self._requests[0]
            rejected = self._deliver(request)
            with self._changed:
                if not self._requests:  # finish_closing() has counted it.
                    return
                self._bytes -= len(self._requests.popleft().body)
                if rejected is None:
                    self._lose(Loss.EXPORT_FAILED, request.items)
                elif self._closing:
                    self._answered = True
                    self._closing.delivered(len(request.body))
                if rejected:
                    self._lose(Loss.REJECTED, rejected)
                self._changed.notify_all()

    def _deliver(self, request: Request) -> int | None:
        """Retries as OTLP prescribes. Returns the items rejected, or None on giving up."""
        deadline = self._clock.now() + _GIVE_UP_AFTER
        waits = backoffs()
        while True:
            try:
                with suppress_instrumentation():
                    return self._sender.send(request.body, max(self._time_left(), 0.001))
            except UndeliveredError as error:
                failure = error
            except Exception as error:
                failure = UndeliveredError(type(error).__name__, retry=False)
            backoff = next(waits)
            delay = max(failure.retry_after, backoff)
            give_up = not failure.retry or delay > min(
                deadline - self._clock.now(), self._time_left()
            )
            if give_up or backoff >= 0.8 * _LONGEST_BACKOFF:
                say_undelivered(self._sender.name, str(failure))
            if give_up or not self._back_off(delay, failure.retry_after):
                if failure.retry:  # A plain refusal says nothing against the next request.
                    exit_deadline.note_giving_up()
                return None

    def _back_off(self, delay: float, at_least: float) -> bool:
        """Exit cuts the wait short for one last try, but not below what the server asked for."""
        started = self._clock.now()
        with self._changed:
            closing = self._closing
            self._clock.wait(self._changed, lambda: self._closing is not closing, delay)
            remaining = max(at_least - (self._clock.now() - started), 0.0)
            if remaining >= self._time_left():
                return False
            self._clock.wait(self._changed, lambda: False, remaining)
        return True
