"""Sends one signal of a run's native recordings while they grow, from a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby

from otel_gpu.cli.native_files import NativeFile
from otel_gpu.export import destinations
from otel_gpu.export.exit_deadline import Deadline
from otel_gpu.export.outbox import UndeliveredError
from otel_gpu.export.upload import Tally, Upload
from otel_gpu.messages import say
from otel_gpu.recording.parts import Part, Signal
from otel_gpu.recording.reader import RecordingError

_PERIOD = 0.25
_AFTER_REFUSALS = 5.0


class Follower:
    def __init__(
        self, signal: Signal, files: Callable[[], list[NativeFile]], *, keep: bool
    ) -> None:
        """Unless the recording is to be kept, the parts that have been sent are removed."""
        self._signal = signal
        self._all_files = files
        self._keep = keep
        self._ending = threading.Event()
        self._deadline: Deadline | None = None
        self._caught_up = False
        self._upload: Upload | None = None
        self._thread: threading.Thread | None = None
        try:
            self._upload = Upload(destinations.connect(signal))
        except destinations.DestinationError as error:
            say(f"nothing is exported: {error}", once="destination")
            return
        self._thread = threading.Thread(target=self._follow, args=[self._upload], daemon=True)
        self._thread.start()

    @property
    def tally(self) -> Tally:
        return self._upload.tally if self._upload else Tally()

    @property
    def was_overtaken(self) -> bool:
        """Whether the limit removed spans before they were sent."""
        return bool(self._upload and self._upload.overtaken)

    def begin_ending(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._ending.set()
        if self._upload:
            self._upload.hurry.set()

    def wait(self) -> bool:
        """Returns whether all that is in the recording has arrived."""
        if not self._parts():
            return True
        thread, deadline = self._thread, self._deadline
        while thread and deadline and thread.is_alive() and deadline.left() > 0:
            thread.join(deadline.left())
        return self._caught_up and not self.tally.refused

    def _parts(self) -> list[Part]:
        return [file.part for file in self._all_files() if file.part.stream.signal == self._signal]

    def _follow(self, upload: Upload) -> None:
        while True:
            last = self._ending.is_set()
            upload.begin_round()
            try:
                complete = False not in [self._send(upload, part) for part in self._parts()]
            except UndeliveredError:
                complete = False
            if self.was_overtaken:
                say(
                    "spans were removed before the endpoint took them, as the recording was full; "
                    "a larger OTEL_GPU_OUTPUT_LIMIT holds more",
                    once="overtaken",
                )
            if last:
                self._caught_up = complete
                return
            if complete and not self._keep:
                self._remove_sent_parts(upload)
            self._ending.wait(_PERIOD if complete else _AFTER_REFUSALS)

    def _send(self, upload: Upload, part: Part) -> bool:
        try:
            upload.send(part, self._delivered)
        except (OSError, RecordingError) as error:
            say(str(error), once=str(part.path))
            return False
        return True

    def _delivered(self, size: int) -> None:
        if self._deadline:
            self._deadline.delivered(size)

    def _remove_sent_parts(self, upload: Upload) -> None:
        """The last two stay: one grows, and deltas of it would count from the other."""
        for _, parts in groupby(self._parts(), lambda part: part.stream):
            for part in list(parts)[:-2]:
                with suppress(OSError):
                    if upload.bookmark(part.path).first_unsent == part.path.stat().st_size:
                        part.path.unlink()
