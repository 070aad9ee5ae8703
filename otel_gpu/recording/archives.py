"""Takes files out of archives, and out of their compression."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, cast

from otel_gpu.recording.reader import Note, RecordingError

_OPENERS: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_ARCHIVES = (".zip", ".tar", ".tgz", *(f".tar{suffix}" for suffix in _OPENERS))
_ZIP = b"PK\x03\x04"
_CHUNK = 1 << 20
# zipfile raises RuntimeError for a password, or for a method that it lacks.
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVES)


def without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in _OPENERS else path


def open_plain(path: Path) -> BufferedIOBase:
    return _OPENERS[path.suffix](path) if path.suffix in _OPENERS else path.open("rb")


def decompress(path: Path, into: Path, damage: Note) -> None:
    with up_to_damage(path, damage), open_plain(path) as source:
        _copy(source, into / without_compression(path).name)


def unpack(
    path: Path, into: Path, is_wanted: Callable[[str], bool], patience: float, damage: Note
) -> None:
    """Gives up once it has passed over `patience` bytes and found no wanted file."""
    passed, found = 0, False
    with up_to_damage(path, damage):
        for name, size, open_member in _members(path):
            if is_wanted(PurePosixPath(name).name):
                found = True
                # Whatever its name says, it stays inside `into`.
                inside = [part for part in PurePosixPath(name).parts if part.strip("./")]
                with open_member() as source:
                    _copy(cast(BufferedIOBase, source), into.joinpath(*inside))
            elif not found and (passed := passed + size) > patience:
                return


@contextmanager
def up_to_damage(path: Path, damage: Note) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
        damage(f"{path} cannot be read to its end: {cause}")


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    """Each plain file's name and size, and a way to open it before the next one comes."""
    with path.open("rb") as file:  # torch.save writes a zip file, which is often named .pth.tar.
        is_zip = file.read(len(_ZIP)) == _ZIP
    if is_zip or path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():  # A zip file has an index, so passing one over is free.
                    yield info.filename, 0, lambda: zipped.open(info)  # noqa: B023
        return
    with tarfile.open(path) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            yield member.name, member.size, lambda: cast(IO[bytes], tar.extractfile(member))  # noqa: B023


def _copy(source: BufferedIOBase, target: Path) -> None:
    """Unlike `read`, `read1` hands over what precedes a cut before it raises."""
    with _as_our_fault(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        file = target.open("wb")
    with file:
        while chunk := source.read1(_CHUNK):
            with _as_our_fault(target):
                file.write(chunk)
                file.flush()


@contextmanager
def _as_our_fault(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecordingError(
            f"cannot unpack {target.name} ({error.strerror}); set TMPDIR to a folder with room"
        ) from None
