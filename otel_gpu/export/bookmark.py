"""How far a recording's file has been sent to one destination, kept beside the recording."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from otel_gpu.messages import say
from otel_gpu.recording.parts import Part

FOLDER = ".uploaded"


def keep_beside(source: Path, folder: Path, name: str) -> None:
    """For a temporary `folder`, unpacked or converted from `source`. `name` is the same each time.

    Its bookmarks go beside `source`, and hold for as long as that file is unchanged.
    """
    try:
        status = source.stat()
        kept = source.absolute().parent / FOLDER
        kept.mkdir(0o700, exist_ok=True)
        kept /= _digest(f"{name} {status.st_size} {status.st_mtime_ns}")
        kept.mkdir(0o700, exist_ok=True)
        (folder / FOLDER).symlink_to(kept)
    except OSError as error:
        _say_unsaved(source.parent, error)


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=8).hexdigest()


def _folder(file: Path, destination: str) -> Path:
    return file.parent / FOLDER / _digest(destination)


def _say_unsaved(folder: Path, error: OSError) -> None:
    say(
        f"cannot write in {folder} ({error.strerror}), so another upload would start from the "
        "beginning",
        once="bookmark",
    )


def _saved_before(part: Part, destination: str) -> list[tuple[Part, Path]]:
    """The earlier parts of its stream that have a bookmark, each with that, in order."""
    saved = []
    with suppress(OSError):
        for path in _folder(part.path, destination).glob("*.json"):
            other = Part.at(part.path.with_name(path.stem))
            if other and other.stream == part.stream and other < part:
                saved.append((other, path))
    return sorted(saved)


def last_sent_before(part: Part, destination: str) -> tuple[Part, int] | None:
    """The latest earlier part of which anything was sent, even if it is gone, and up to where."""
    for other, path in reversed(_saved_before(part, destination)):
        with suppress(OSError, ValueError, TypeError, KeyError):
            if end := int(json.loads(path.read_bytes())["end"]):
                return other, end
    return None


def forget_removed_before(part: Part, destination: str, *, keep_last: bool) -> None:
    """Removes the bookmarks of earlier parts that are gone, which would pile up in a long run."""
    gone = [path for other, path in _saved_before(part, destination) if not other.path.exists()]
    for path in gone[:-1] if keep_last else gone:
        with suppress(OSError):
            path.unlink()


class Bookmark:
    def __init__(self, file: Path, destination: str) -> None:
        self.path = _folder(file, destination) / f"{file.name}.json"
        self.end = 0
        self.refused: set[int] = set()  # Where those before `end` start that have yet to arrive.
        # Without a sound one the file is sent from its start: twice is better than never.
        with suppress(OSError, ValueError, TypeError, KeyError):
            saved = json.loads(self.path.read_bytes())
            end, refused = int(saved["end"]), set(map(int, saved["refused"]))
            if 0 <= min([end, *refused]) <= end <= file.stat().st_size:
                self.end, self.refused = end, refused

    @property
    def first_unsent(self) -> int:
        return min([self.end, *self.refused])

    def is_sent(self, start: int) -> bool:
        return start < self.end and start not in self.refused

    def rewind(self) -> None:
        self.end, self.refused = 0, set()
        self._save()

    def mark(self, start: int, end: int, *, refused: bool) -> None:
        self.end = max(self.end, end)
        self.refused = self.refused | {start} if refused else self.refused - {start}
        self._save()

    def _save(self) -> None:
        draft = self.path.with_suffix(f".{os.getpid()}")
        try:
            for folder in self.path.parents[1], self.path.parent:
                folder.mkdir(0o700, exist_ok=True)
            draft.touch(0o600)
            draft.write_text(json.dumps({"end": self.end, "refused": sorted(self.refused)}))
            draft.replace(self.path)
        except OSError as error:
            _say_unsaved(self.path.parents[2], error)
