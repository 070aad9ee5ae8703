"""The rules for retries and for a full queue, on a clock that does not really wait."""

import math
import threading
import time
from collections import Counter
from itertools import pairwise

import pytest

from otel_gpu._native import Loss
from otel_gpu.export.outbox import Outbox, Request, UndeliveredError
from support.in_process import GivenClock

BUSY = UndeliveredError("HTTP 503", retry=True)


class Destination:
    """Answers each try with the next of `answers`: how many items it rejects, or an error."""

    name = "there"

    def __init__(self, *answers, max_bytes=math.inf):
        self.answers = iter(answers)
        self.clock = GivenClock()
        self.tries = []
        self.lost = Counter()
        self.reachable = threading.Event()
        self.outbox = Outbox(self, max_bytes, self._count_lost, clock=self.clock)

    def _count_lost(self, reason, items):
        self.lost[reason] += items

    def send(self, body, time_limit):
        self.reachable.wait()
        self.tries.append((self.clock.now(), body))
        if isinstance(answer := next(self.answers, 0), Exception):
            raise answer
        return answer

    def deliver(self, *bodies):
        """Queues them all, as four items each, before the first try is answered."""
        for body in bodies:
            self.outbox.put(Request(body, 4))
        self.reachable.set()
        assert self.outbox.wait_until_empty(time.monotonic() + 60)
        self.outbox.begin_closing(1)
        self.outbox.finish_closing()
        return [body for _, body in self.tries]

    @property
    def waits(self):
        return [later - earlier for (earlier, _), (later, _) in pairwise(self.tries)]


def test_retries_wait_as_long_as_the_server_asks(said):
    there = Destination(BUSY, UndeliveredError("HTTP 429", retry=True, retry_after=3))
    assert there.deliver(b"a") == [b"a"] * 3
    assert there.waits == [pytest.approx(0.25, rel=0.21), pytest.approx(3)]
    assert (there.lost, there.outbox.failures, said()) == ({}, 0, [])


def test_retries_slow_down_and_end_after_two_minutes(said):
    there = Destination(*[BUSY] * 100)
    there.deliver(b"a")
    assert there.waits[:6] == pytest.approx([0.25, 0.5, 1, 2, 4, 5], rel=0.21)
    assert max(there.waits) < 6.01
    assert 114 <= sum(there.waits) <= 120
    assert there.lost == {Loss.EXPORT_FAILED: 4}
    (line,) = said()
    assert "cannot deliver to there (HTTP 503)" in line


@pytest.mark.parametrize(
    ("answer", "lost"),
    [
        (UndeliveredError("HTTP 400", retry=False), {Loss.EXPORT_FAILED: 4}),
        (ValueError("s3cret"), {Loss.EXPORT_FAILED: 4}),
        (3, {Loss.REJECTED: 3}),
    ],
)
def test_refusals_are_counted_and_not_retried(said, answer, lost):
    there = Destination(answer)
    assert there.deliver(b"a", b"b") == [b"a", b"b"]
    assert (there.lost, there.outbox.failures) == (lost, 1)
    assert "s3cret" not in str(said())


@pytest.mark.parametrize("status", [503, 429])
def test_in_an_outage_what_exceeds_the_queue_is_counted_and_the_rest_arrives(said, status):
    outage = [UndeliveredError(f"HTTP {status}", retry=True, retry_after=1)] * 10
    there = Destination(*outage, max_bytes=3)
    tried = there.deliver(b"a", b"b", b"c", b"d", b"e")
    assert tried == [b"a"] * 11 + [b"b", b"c"]
    assert there.lost == {Loss.QUEUE_FULL: 8}
