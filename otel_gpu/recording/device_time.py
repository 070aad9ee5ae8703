"""Which operations count as GPU time, and when spans are taken to hold all of it."""

from otel_gpu.schema import CollectiveLibrary, OperationType

ON_DEVICE = (
    OperationType.KERNEL,
    OperationType.MEMCPY,
    OperationType.MEMSET,
    OperationType.MAP,
    OperationType.GRAPH,
)
# Other libraries' collectives are timed on the host.
DEVICE_TIMED = CollectiveLibrary.NCCL, CollectiveLibrary.RCCL
ROUNDING = 1e-6  # The share by which two sums of the same times may differ.
COVERED = 0.9  # Spans with less of the busy time are a sample, which cannot place idle time.
