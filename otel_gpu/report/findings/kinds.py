"""Each kind of finding, and what to try."""

from typing import NamedTuple


class Kind(NamedTuple):
    id: str
    title: str
    advice: str


class Occurrence(NamedTuple):
    """A kind of finding, seen in one place."""

    kind: Kind
    place: str
    seconds: float  # The time at stake.
    evidence: str


LAUNCH_BOUND = Kind(
    "launch_bound",
    "The GPU finishes kernels faster than the host launches them",
    'Replay the loop as a CUDA graph (torch.compile\'s mode="reduce-overhead"), fuse kernels, or '
    "use larger batches. Tracing slows launches too, so the untraced gaps are a little shorter.",
)
STARVED = Kind(
    "starved",
    "The GPU is starved of work",
    "Prepare the next batch while this one runs: more DataLoader workers, prefetching, "
    "preprocessing on the GPU, and no wait for results in each step. "
    "A server that waits for requests looks the same.",
)
NEEDLESS_WAITS = Kind(
    "needless_synchronisation",
    "The host waits for the GPU after every few operations",
    "Keep values on the device and read them once for many steps. In PyTorch, .item(), .cpu(), "
    'print(tensor) and `if tensor` all wait; torch.cuda.set_sync_debug_mode("warn") names them.',
)
PAGEABLE_COPIES = Kind(
    "pageable_copies",
    "Large copies use pageable host memory",
    "Pin the host's buffers (pin_memory=True, cudaMallocHost) and copy with non_blocking=True, so "
    "that copies run at the link's speed and beside kernels.",
)
TINY_COPIES = Kind(
    "tiny_copies",
    "Data moves in many tiny copies",
    "Gather the values into one buffer and copy that, or make them on the device.",
)
LOW_OCCUPANCY = Kind(
    "low_occupancy",
    "A hot kernel leaves most of the GPU empty",
    "Launch several blocks for each multiprocessor, of 128 threads or more, and cut the registers "
    "or shared memory that limit them. OTEL_GPU_COUNTERS=default shows what the kernel achieves.",
)
SLOW_RANK = Kind(
    "slow_rank",
    "One rank keeps the others waiting",
    "Compare its report (--rank) with another's: look for more or slower input, work that it "
    "alone does such as logging, and a throttled or shared GPU.",
)
THRASHING = Kind(
    "page_thrashing",
    "Managed pages move back and forth",
    "Keep the host off pages that the GPU is using, prefetch (cudaMemPrefetchAsync) or fix a home "
    "for them (cudaMemAdvise), and work on a set that fits the device.",
)
