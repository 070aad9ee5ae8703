"""Where files are unpacked or converted, for as long as they are read."""

import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path


class Scratch:
    """A private temporary folder. It is made when first needed, and goes with this object."""

    def __init__(self) -> None:
        self._sources: dict[Path, Path] = {}

    @property
    def sources(self) -> list[Path]:
        return list(self._sources.values())

    def folder_for(self, source: Path) -> Path:
        """A new folder for what is made from the file `source`."""
        folder = self._root / f"{len(self._sources)}.made"
        folder.mkdir()
        self._sources[folder] = source
        return folder

    def source_of(self, path: Path) -> Path:
        """The user's own file that `path` comes from, or `path` if it is the user's."""
        for folder in path.parents:
            if folder in self._sources:
                return self.source_of(self._sources[folder])
        return path

    def in_users_terms(self, text: str) -> str:
        """With our folders named after their sources. A later one may come from an earlier."""
        for folder, source in reversed(self._sources.items()):
            text = text.replace(str(folder), str(source))
        return text

    @cached_property
    def _root(self) -> Path:
        root = tempfile.mkdtemp(prefix="otel-gpu-")
        weakref.finalize(self, shutil.rmtree, root, ignore_errors=True)
        return Path(root)
