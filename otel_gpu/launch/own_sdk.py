"""Keeps the SDK that the launcher sets up out of the program's way: untraced, there is none."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import wrapt

from otel_gpu import _native
from otel_gpu.export import grpc_channel, http_pools
from otel_gpu.sdk import own_objects


@contextmanager
def setting_up() -> Iterator[None]:
    # A gRPC exporter starts gRPC as it is made.
    wrapt.register_post_import_hook(_adopt_if_imported_for_us, "grpc")
    with own_objects.making():
        yield
    if "urllib3" in sys.modules:
        http_pools.keep_apart()


def _adopt_if_imported_for_us(_grpc: object) -> None:
    if _native.at_work_for_us():
        grpc_channel.adopt_grpc()
