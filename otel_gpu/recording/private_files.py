"""What is made from a recording holds the program's span attributes, as the recording does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def private_files() -> Iterator[None]:
    """Only their owner can read the files and folders that are made meanwhile, on any thread."""
    previous = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(previous)
