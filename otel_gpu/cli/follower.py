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
from otel_gpu.recording.reader import RecordingError, Signal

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

    def begin_ending(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._ending.set()
        if self._upload:
            self._upload.hurry.set()

    def wait(self) -> bool:
        """Returns whether everything has arrived."""
        if not self._files():
            return True
        thread, deadline = self._thread, self._deadline
        while thread and deadline and thread.is_alive() and deadline.left() > 0:
            thread.join(deadline.left())
        return self._caught_up and not self.tally.refused

    def _files(self) -> list[NativeFile]:
        return [file for file in self._all_files() if file.signal == self._signal]

    def _follow(self, upload: Upload) -> None:
        while True:
            last = self._ending.is_set()
            try:
                complete = False not in [self._send(upload, file) for file in self._files()]
            except UndeliveredError:
                complete = False
            if last:
                self._caught_up = complete
                return
            if complete and not self._keep:
                self._remove_sent_parts(upload)
            self._ending.wait(_PERIOD if complete else _AFTER_REFUSALS)

    def _send(self, upload: Upload, file: NativeFile) -> bool:
        try:
            upload.send(file.path, self._delivered)
        except (OSError, RecordingError) as error:
            say(str(error), once=str(file.path))
            return False
        return True

    def _delivered(self, size: int) -> None:
        if self._deadline:
            self._deadline.delivered(size)

    def _remove_sent_parts(self, upload: Upload) -> None:
        """The last two stay: one grows, and deltas of it would count from the other."""
        files = sorted(self._files(), key=_series)
        for _, parts in groupby(files, _series):
            for file in list(parts)[:-2]:
                bookmark = upload.bookmark(file.path)
                with suppress(OSError):
                    if bookmark.first_unsent == file.path.stat().st_size:
                        file.path.unlink()
                        bookmark.path.unlink()


def _series(file: NativeFile) -> tuple[str, bool]:
    return file.process, file.is_telemetry
