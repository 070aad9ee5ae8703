"""Finds the vendors' libraries where the dynamic loader would."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from otel_gpu.vendors.vendor import AbsentError


def libraries(name: str) -> Iterator[str]:
    """The files of that name. None of them is loaded."""
    folders = filter(None, os.getenv("LD_LIBRARY_PATH", "").split(":"))
    paths = [name] if "/" in name else [os.path.join(folder, name) for folder in folders]
    yield from filter(os.path.isfile, paths)
    cache, ending = read_if_there("/etc/ld.so.cache"), os.fsencode(f"/{name}\0")
    if (at := cache.find(ending)) >= 0:
        yield os.fsdecode(cache[cache.rfind(b"\0", 0, at) + 1 : at + len(ending) - 1])


def load(what: str, *names: str, in_packages: str = "") -> ctypes.CDLL:
    """The first that loads, of the matches of `in_packages` under sys.path and then `names`."""
    packaged = (path for root in sys.path if in_packages for path in Path(root).glob(in_packages))
    for name in (*packaged, *names):
        with suppress(OSError):
            return ctypes.CDLL(str(name), os.RTLD_GLOBAL)
    raise AbsentError(f"{what} is not installed")


def read_if_there(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""
