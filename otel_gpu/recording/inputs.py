"""Finds the processes in whatever a user names: a folder, an archive or a single file."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from otel_gpu.recording import archives, collector_files, foreign, reader
from otel_gpu.recording.parts import Part, is_count_of_losses
from otel_gpu.recording.reader import Note, ProcessFiles, RecordingError
from otel_gpu.recording.scratch import Scratch

_MOST_FILES = 100_000
_DEEPEST_ARCHIVE = 3
_PATIENCE = 64 << 20  # With an archive that we only came across, as it may be a data set.
_READABLE = [
    ".otlp",
    ".json",
    ".jsonl",
    ".ndjson",
    ".pb",
    ".binpb",
    ".proto",
    ".sqlite",
    ".sqlite3",
    ".db",
    ".nsys-rep",
]
_WITH_A_START_TIME = re.compile(r".*-[0-9]+-[0-9]{13}\b.*", re.DOTALL)


class Inputs:
    """The files of `processes` last as long as this object."""

    def __init__(self, path: Path, note: Note, *, only: str = "") -> None:
        """With `only`, it takes the files directly in `path` that have that in their name."""
        self.scratch = Scratch()
        self.has_damage = False
        self.sound_until: dict[Path, int] = {}  # Where each damaged file's damage begins.
        self.is_cut_off = False  # Another profiler's file is, so its totals lack an unknown part.
        self._note = note
        if only:
            self.processes = [p for p in reader.find_processes(path, self.note) if only in p.name]
            return
        files = self._files_at(path)
        ours = [file for file in files if _is_ours(file)]
        others = [file for file in files if not _is_ours(file)]
        if ours:
            self._mention_passed_over(others)
        self.processes = self._without_copies(self._processes(ours or self._converted(others)))
        if not self.processes and not self.has_damage:
            raise RecordingError(
                f"{path} holds no recording (*.metrics.otlp), and no GPU trace that otel-gpu "
                "reads; name the folder that `otel-gpu run` or --gpu_output wrote, or the file "
                "of torch.profiler, Nsight Systems, rocprofv3, JAX or a collector"
            )

    def note(self, text: str) -> None:
        self._note(self.scratch.in_users_terms(text))

    def damage(self, text: str) -> None:
        self.has_damage = True
        self.note(text)

    def _files_at(self, path: Path) -> list[Path]:
        path.stat()  # For the system's own words, if it is not there.
        if path.is_dir():
            return list(self._files_in(path, 0))
        if archives.is_archive(path.name):
            return list(self._files_in(self._unpacked(path, math.inf), 1))
        if (process := _process_of(path)) is None:
            return [path if _is_trace(path) else self._plain(path)]
        return sorted(each for each in path.parent.iterdir() if _process_of(each) == process)

    def _files_in(self, top: Path, depth: int) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            if error.filename == str(top):
                raise error
            self.note(f"{error.filename} is passed over: {error.strerror}")

        seen, visited = 0, {top.resolve()}
        for folder, folders, names in os.walk(top, onerror=unreadable, followlinks=True):
            if (seen := seen + len(folders) + len(names)) > _MOST_FILES:
                raise RecordingError(
                    f"{top} holds over {_MOST_FILES:,} files; name the recording's own folder"
                )
            real = {Path(folder, name).resolve(): name for name in folders if name[0] != "."}
            folders[:] = sorted(real[each] for each in real.keys() - visited)
            visited |= real.keys()
            for path in (Path(folder, name) for name in sorted(filter(_is_wanted, names))):
                if not archives.is_archive(path.name):
                    yield from [path] * path.is_file()
                elif depth < _DEEPEST_ARCHIVE and path.is_file():
                    yield from self._files_in(self._unpacked(path, _PATIENCE), depth + 1)

    def _unpacked(self, archive: Path, patience: float) -> Path:
        folder = self.scratch.folder_for(archive)
        archives.unpack(archive, folder, _is_wanted, patience, self.damage)
        return folder

    def _plain(self, path: Path) -> Path:
        if (plain := archives.without_compression(path)) == path:
            return path
        folder = self.scratch.folder_for(path)
        archives.decompress(path, folder, self.damage)
        return folder / plain.name

    def _mention_passed_over(self, others: list[Path]) -> None:
        """They are most likely of the same run, which would then count twice."""
        if passed := list(filter(_is_trace, others)):
            more = f" and {len(passed) - 1} more" * (len(passed) > 1)
            self.note(f"only the recording is read, not {passed[0]}{more}; name that to read it")

    def _without_second_forms(self, paths: list[Path]) -> list[Path]:
        """A folder may hold one run twice: as the profiler wrote it, and as it was exported."""
        exported = {path.with_suffix(".nsys-rep") for path in paths if path.suffix == ".sqlite"}
        paths = [path for path in paths if path not in exported]
        written = [path for path in paths if foreign.is_written_by_us(path)]
        originals = [path for path in paths if path not in written]
        if written and any(map(_is_trace, originals)):
            for path in written:
                self.note(f"{path} is passed over, as --rocpd wrote it; name it to read it")
            return originals
        return paths

    def _converted(self, paths: list[Path]) -> list[Path]:
        folders, collectors = [], []
        for path in self._without_second_forms(paths):
            if foreign.is_foreign(path):
                folders.append(self.scratch.folder_for(path))
                try:
                    self.is_cut_off |= not foreign.convert(path, folders[-1], self.note)
                except RecordingError as error:
                    self.damage(str(error))
            elif collector_files.is_collector_file(path):
                collectors.append(path)
        # Rotated files have their time in their names, which sorts them before the current one.
        if plain := [path for path in map(self._plain, collectors) if path.exists()]:
            folders.append(self.scratch.folder_for(collectors[0]))
            collector_files.split(plain, folders[-1], self.note, self.damage)
        return [file for folder in folders for file in sorted(folder.iterdir()) if _is_ours(file)]

    def _processes(self, paths: list[Path]) -> Iterator[ProcessFiles]:
        by_folder = defaultdict(list)
        known = set(paths)
        for path in paths:
            plain = archives.without_compression(path)
            if plain == path or plain not in known:
                by_folder[path.parent].append(self._plain(path))
        for folder, its_paths in by_folder.items():
            yield from reader.processes_among(folder, its_paths, self.note)

    def _without_copies(self, processes: Iterator[ProcessFiles]) -> list[ProcessFiles]:
        """Of those that start alike, the one that goes furthest."""

        def extent(files: ProcessFiles) -> tuple[int, int]:
            last = max((part.number for part in files.parts), default=0)
            return last, sum(part.size for part in files.parts)

        kept, seen = [], set[object]()
        for files in sorted(processes, key=extent, reverse=True):
            if seen & (marks := set(_marks(files))):
                self.note(f"{files.folder / files.name} is a copy of another, and counts once")
            else:
                kept.append(files)
            seen |= marks
        return sorted(kept, key=lambda files: (files.name, files.folder))


def _marks(files: ProcessFiles) -> Iterator[object]:
    """What a process shares with its copies alone. Each request has times in nanoseconds."""
    if _WITH_A_START_TIME.fullmatch(files.name):
        yield files.name
    for part in {part.stream: part for part in reversed(files.parts)}.values():
        with suppress(RecordingError, OSError, StopIteration):
            yield hash(next(reader.messages(part.path)).body)


def _process_of(path: Path) -> str | None:
    part = Part.at(archives.without_compression(path))
    return part.stream.process if part else None


def _is_ours(path: Path) -> bool:
    return _process_of(path) is not None or is_count_of_losses(path.name)


def _is_trace(path: Path) -> bool:
    return foreign.is_foreign(path) or collector_files.is_collector_file(path)


def _is_wanted(name: str) -> bool:
    # macOS puts a ._ file beside each one that it copies.
    return not name.startswith("._") and (
        archives.is_archive(name)
        or is_count_of_losses(name)
        or archives.without_compression(Path(name)).suffix.lower() in _READABLE
    )
