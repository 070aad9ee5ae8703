"""Sends one signal of a recording, which may still be growing, from where it last stopped."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from otel_gpu.export import destinations
from otel_gpu.export.bookmark import Bookmark, forget_removed_before, last_sent_before
from otel_gpu.export.outbox import Request, UndeliveredError, backoffs
from otel_gpu.export.replay import Replay
from otel_gpu.messages import say
from otel_gpu.recording import reader
from otel_gpu.recording.parts import Part, Stream, unless_removed

_REFUSALS_IN_A_ROW = 3  # More, and it is not the requests that are at fault.


@dataclass
class Tally:
    """In spans, or in metrics."""

    sent: int = 0
    rejected: int = 0  # By a partial success, after which OTLP forbids another try.
    refused: int = 0  # The next upload tries these again.


def try_once(destination: destinations.Destination, body: bytes, limit: float = math.inf) -> int:
    """As `Sender.send`, with no other error than UndeliveredError."""
    try:
        return destination.sender.send(body, limit)
    except UndeliveredError:
        raise
    except Exception as error:  # Only its kind: the text may quote a header.
        raise UndeliveredError(type(error).__name__, retry=False) from None


class Upload:
    def __init__(self, destination: destinations.Destination, retry_for: float = math.inf) -> None:
        self.destination = destination
        self.tally = Tally()
        self.hurry = threading.Event()  # Cuts one wait for a retry short.
        self.overtaken: set[str] = set()  # The processes that removed spans before we came to them.
        self._retry_for = retry_for
        self._replay = Replay(destination)
        self._bookmarks: dict[Path, Bookmark] = {}
        self._read: dict[Part, int] = {}
        self._just_read: tuple[Stream, int] | None = None
        self._refusals = 0

    def bookmark(self, path: Path) -> Bookmark:
        if path not in self._bookmarks:
            self._bookmarks[path] = Bookmark(path, self.destination.sender.name)
        return self._bookmarks[path]

    def rewind(self, part: Part) -> None:
        self.bookmark(part.path).rewind()
        forget_removed_before(part, self.destination.sender.name, keep_last=False)

    def begin_round(self) -> None:
        """Says that the folder was listed anew, so the part that was read last may have grown."""
        self._just_read = None

    def send(
        self, part: Part, advance: Callable[[int], None], note: reader.Note | None = None
    ) -> None:
        """Sends what is new in a part, if it is still there. Each stream's must come in order.

        Raises UndeliveredError, RecordingError or OSError.
        """
        with unless_removed():
            self._send(part, advance, note)
            self._just_read = part.stream, part.number

    def _enter(self, part: Part) -> bool:
        """Returns whether an earlier upload has sent metrics that this one could not read."""
        name, is_traces = self.destination.sender.name, self.destination.signal == "traces"
        follows = self._just_read == (part.stream, part.number - 1)
        if is_traces and not follows and not self.bookmark(part.path).end:
            self.overtaken.add(part.stream.process)
        sent = last_sent_before(part, name)
        unread = sent is not None and self._read.get(sent[0], 0) < sent[1]
        forget_removed_before(part, name, keep_last=True)
        for other in [other for other in self._read if other.stream == part.stream]:
            if not other.path.exists() and not (sent and other == sent[0]):
                del self._read[other], self._bookmarks[other.path]
        return unread

    def _send(self, part: Part, advance: Callable[[int], None], note: reader.Note | None) -> None:
        path, bookmark = part.path, self.bookmark(part.path)
        first = bookmark.first_unsent if self.destination.signal == "traces" else 0
        for message in reader.messages(path, self._read.get(part, first), note):
            after_unread = bool(part.number) and not message.start and self._enter(part)
            requests = self._replay.requests(part, message, after_unread=after_unread)
            self._read[part] = message.end
            if bookmark.is_sent(message.start):
                continue
            refusals = list(filter(None, map(self._deliver, requests)))
            # One that was refused before must not keep an upload from ever getting past it.
            if requests and message.start not in bookmark.refused:
                self._refusals = self._refusals + 1 if refusals else 0
            bookmark.mark(message.start, message.end, refused=bool(refusals))
            advance(message.end - message.start)
            if refusals and self._refusals >= _REFUSALS_IN_A_ROW:
                raise refusals[0]

    def _deliver(self, request: Request) -> UndeliveredError | None:
        """Returns a refusal that is final."""
        deadline = time.monotonic() + self._retry_for
        waits = backoffs()
        while True:
            try:
                rejected = try_once(self.destination, request.body)
            except UndeliveredError as error:
                self._complain(error)
                if not error.retry:
                    self.tally.refused += request.items
                    return error
                if time.monotonic() + error.retry_after >= deadline:
                    raise
                time.sleep(min(error.retry_after, threading.TIMEOUT_MAX))
                self.hurry.wait(min(next(waits) - error.retry_after, deadline - time.monotonic()))
                self.hurry.clear()
            else:
                self.tally.sent += request.items
                self.tally.rejected += rejected
                return None

    def _complain(self, error: UndeliveredError) -> None:
        signal, name = self.destination.signal, self.destination.sender.name
        say(
            f"cannot deliver {signal} to {name} ({error}); "
            + destinations.advice(self.destination, error),
            once=f"upload {signal} {error.retry}",
        )
