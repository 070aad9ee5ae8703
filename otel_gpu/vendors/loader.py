"""Where the dynamic loader would find a library, without loading it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def libraries(name: str) -> Iterator[str]:
    folders = filter(None, os.getenv("LD_LIBRARY_PATH", "").split(":"))
    paths = [name] if "/" in name else [os.path.join(folder, name) for folder in folders]
    yield from filter(os.path.isfile, paths)
    cache, ending = read_if_there("/etc/ld.so.cache"), os.fsencode(f"/{name}\0")
    if (at := cache.find(ending)) >= 0:
        yield os.fsdecode(cache[cache.rfind(b"\0", 0, at) + 1 : at + len(ending) - 1])


def read_if_there(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""
