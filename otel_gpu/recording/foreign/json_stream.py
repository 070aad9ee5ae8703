"""Reads a Chrome trace's events a block at a time, so that a file of any size fits in memory.

msgspec parses whole documents only. So each block is cut after what looks like an event's end, and
parsed as an array. A cut that falls inside a string or a nested object leaves that unclosed, so
the parser itself refuses every wrong one.
"""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from gzip import BadGzipFile
from io import BufferedIOBase
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

Event = TypeVar("Event")

BLOCK_BYTES = 1 << 20
_LONGEST_HEAD = 64 << 20  # It lists the ranks of every process group.
_LONGEST_EVENT = 8 << 20  # Text that does not parse for this long is damaged.
# The format also allows the array of events by itself.
_EVENTS = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\[|"traceEvents"\s*:\s*\[')
_NEXT_EVENT = re.compile(rb"\}\s*,\s*(?=\{)")
_MOST_OBJECTS_IN_EVENT = 16
_CONTROL_CHARACTERS = bytes.maketrans(bytes(range(1, 32)), b" " * 31)


def read_block(file: BufferedIOBase, size: int) -> bytes:
    """Unlike read(), it loses nothing of a gzip stream that stops short."""
    pieces = []
    try:
        while size > 0 and (piece := file.read1(size)):
            pieces.append(piece)
            size -= len(piece)
    except EOFError:
        pass
    except (BadGzipFile, zlib.error) as error:
        raise ValueError(error) from None
    return b"".join(pieces)


def _repaired(text: bytes) -> bytes:
    """PyTorch copies names and stacks into the file as they are, escaped or not, UTF-8 or not."""
    return text.translate(_CONTROL_CHARACTERS).decode(errors="replace").encode()


class _Document(msgspec.Struct):
    events: msgspec.Raw = msgspec.field(name="traceEvents")


class EventStream(Generic[Event]):
    """Raises ValueError for a damaged file. The attributes are set once all has been read."""

    def __init__(self, file: BufferedIOBase, event: type[Event]) -> None:
        self.rest = b"{}"  # The document, without most of its events.
        self.is_cut_off = False
        self._file = file
        self._decode: Callable[[Any], list[Event]]
        self._decode = msgspec.json.Decoder(list[event], strict=False).decode  # type: ignore[valid-type]
        self._position = 0

    def __iter__(self) -> Iterator[list[Event]]:
        text = self._read()
        while not (opening := _EVENTS.search(text)):
            if len(text) > _LONGEST_HEAD or not (block := self._read()):
                raise ValueError("it has no traceEvents")
            text += block
        head, text = text[: opening.end()].removeprefix(BOM_UTF8), text[opening.end() :]
        while block := self._read():
            events, text = self._leading_events(text + block)
            yield events
            if len(text) > _LONGEST_EVENT:
                break
        yield self._finish(head, text)

    def _read(self) -> bytes:
        block = read_block(self._file, BLOCK_BYTES)
        self._position += len(block)
        return block

    def _parse(self, events: bytes) -> list[Event] | None:
        """None unless the text is whole events."""
        for prepare in bytes, _repaired:
            try:
                return self._decode(prepare(b"[%b]" % events))
            except msgspec.ValidationError as error:
                raise ValueError(f"an event is not as PyTorch writes them: {error}") from None
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue
        return None

    def _leading_events(self, text: bytes) -> tuple[list[Event], bytes]:
        """Most of the whole events at its start, and what follows them."""
        back = 1 << 10
        while True:
            cut = _NEXT_EVENT.search(text, max(len(text) - back, 0))
            if cut and (events := self._parse(text[: cut.start() + 1])) is not None:
                return events, text[cut.end() :]
            if back >= len(text):
                return [], text
            back *= 4

    def _finish(self, head: bytes, text: bytes) -> list[Event]:
        events: list[Event] = []
        more = True
        while more:
            leading, text = self._leading_events(text)
            events += leading
            more = bool(leading)
        # Of whole events, at most one is left.
        position = self._position - len(text)
        head, text = _repaired(head), _repaired(text.rstrip(b"\0"))  # A crash may leave zeros.
        is_array = head.strip() == b"["
        try:
            if is_array:
                array = msgspec.json.decode(head + text, type=msgspec.Raw)
            else:
                array = msgspec.json.decode(head + text, type=_Document).events
        except msgspec.DecodeError as error:
            if "truncated" not in str(error) or len(text) > _LONGEST_EVENT:
                raise ValueError(f"it is not JSON after byte {position:,}") from None
            self.is_cut_off = True
            self.rest = b"{}" if is_array else head + b"]}"
            return events + self._whole_event(text)
        self.rest = b"{}" if is_array else head + text
        if (last := self._parse(bytes(array)[1:-1])) is None:
            raise ValueError(f"it is not JSON after byte {position:,}")
        return events + last

    def _whole_event(self, text: bytes) -> list[Event]:
        for brace in islice(re.finditer(rb"\}", text), _MOST_OBJECTS_IN_EVENT):
            if (events := self._parse(text[: brace.end()])) is not None:
                return events
        return []
