"""Columns of numbers as short text, which scripts/packing.js reads."""

import base64
import zlib
from typing import Any

import numpy as np

from otel_gpu.recording.spans import Rows

Packed = dict[str, Any]


def pack(values: Rows, type_: str, *, differences: bool = False) -> Packed:
    """`type_` is numpy's name for it. `differences` suits values that mostly rise by little."""
    column = (np.diff(values, prepend=0) if differences else values).astype(f"<{type_}")
    # All first bytes, then all second ones: most of these planes hardly vary, and so shrink well.
    planes = column.view(np.uint8).reshape(-1, column.itemsize).T.tobytes()
    return {"type": type_, "differences": differences, "data": as_text(zlib.compress(planes, 1))}


def as_text(deflated: bytes) -> str:
    return base64.b64encode(deflated).decode()
