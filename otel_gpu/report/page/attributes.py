"""Every attribute of the timeline's spans, packed for scripts/attributes.js."""

import zlib

import numpy as np

from otel_gpu import _native
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import Rows
from otel_gpu.report.page.packing import Packed, as_text, pack
from otel_gpu.report.rereading import reread

MOST_BYTES = 128_000_000  # Of distinct sets of attributes, before they are compressed.
# As in cpp/recording/attribute_sets.h.
_ENTRY = np.dtype([("line", "u4"), ("first_measurement", "u4")])


def pack_attributes(recording: Recording, places: Rows) -> Packed:
    """Of the spans at these places among all that were read, in that order."""
    wanted = np.zeros(recording.spans.count, bool)
    wanted[places] = True
    entries = np.zeros(len(wanted), _ENTRY)
    sets, deflater = _native.AttributeSets(MOST_BYTES), zlib.compressobj(1)

    def add(_process: int, request: bytes, left: slice) -> tuple[bytes, int]:
        added, new_lines, used = sets.add(request, wanted[left])
        entries[left][:used][wanted[left][:used]] = np.frombuffer(added, _ENTRY)
        return deflater.compress(new_lines), used

    lines = b"".join(reread(recording, add, "the page's list of attributes")) + deflater.flush()
    return {
        "lines": as_text(lines),
        "columns": {
            "line": pack(entries["line"][places], "i4", differences=True),
            "first_measurement": pack(entries["first_measurement"][places], "i4", differences=True),
            "measurements": pack(np.frombuffer(sets.measurements(), "f4"), "f4"),
        },
    }
