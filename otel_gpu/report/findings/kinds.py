"""Each kind of finding, and what to try. The verdict quotes the first sentence of the advice."""

from typing import NamedTuple

from otel_gpu.report.analysis import Program
from otel_gpu.report.steps.causes import Reason


class Kind(NamedTuple):
    id: str
    title: str
    advice: str = ""  # Where it is empty here, the program or the cause decides it.

    def advising(self, advice: str) -> "Kind":
        return self._replace(advice=advice)


class Occurrence(NamedTuple):
    """A kind of finding, seen in one place."""

    kind: Kind
    place: str
    seconds: float  # The time at stake.
    evidence: str
    summary: str  # A clause for the verdict.


LAUNCH_BOUND = Kind("launch_bound", "The GPU finishes kernels faster than the host launches them")
STARVED = Kind("starved", "The GPU is starved of work")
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
LAYOUT_CONVERSIONS = Kind(
    "layout_conversions",
    "Convolutions convert their tensors' layout",
    "Keep the model and its inputs in NHWC order. In PyTorch, call "
    ".to(memory_format=torch.channels_last) on both.",
)
FP32_PRODUCTS = Kind(
    "fp32_products",
    "Matrix products run in fp32, without the tensor cores",
    "Allow TF32 or use 16-bit floats, if the results can bear the lower precision. In PyTorch, "
    'that is torch.set_float32_matmul_precision("high") or torch.autocast. TF32 needs Ampere or '
    "later. The products get faster, and do not go away.",
)
SLOW_RANK = Kind(
    "slow_rank",
    "One rank keeps the others waiting",
    "Compare the late rank's report (--rank) with another's. Look for more or slower input, work "
    "that it alone does such as logging, and a throttled or shared GPU.",
)
RANK_PAUSES = SLOW_RANK.advising(
    "Find what the late rank's host does in those steps, such as collecting garbage, logging or "
    "saving. For Python's garbage, call gc.disable(), and gc.collect() in the same step on every "
    "rank."
)
THRASHING = Kind(
    "page_thrashing",
    "Managed pages move back and forth",
    "Keep the host off pages that the GPU is using, prefetch (cudaMemPrefetchAsync) or fix a home "
    "for them (cudaMemAdvise), and work on a set that fits the device.",
)
SLOW_STEPS = Kind("slow_steps", "Some steps are much slower than the rest")
SLOW_REQUESTS = Kind("slow_steps", "Some requests are much slower than the rest")
SLOWDOWN = Kind("slowdown", "The run slows down and stays slow")
MEMORY_GROWTH = Kind("memory_growth", "Device memory keeps growing")
FAILURE = Kind(
    "failure",
    "Something failed",
    "Read the program's own output for that moment. A kernel's fault shows at a later call; "
    "CUDA_LAUNCH_BLOCKING=1 makes it show at the launch that caused it.",
)
HANG = Kind(
    "hang",
    "The job stopped making progress",
    "Take the stacks of the stuck process (py-spy dump --pid PID). Look for a loader, a lock or a "
    "file system that it waits for.",
)
STUCK_COLLECTIVE = HANG.advising(
    "Take the stacks of the ranks that did not join (py-spy dump --pid PID), or read why they "
    "ended. Every rank must call the same collectives in the same order."
)

_TRACING_COST = " Tracing slows launches too, so the untraced gaps are a little shorter."
FOR_LAUNCHES = {
    Program.TRAINING: "Use larger batches, or launch less with torch.compile and its CUDA graphs "
    f'(mode="reduce-overhead").{_TRACING_COST}',
    Program.SERVER: "Batch requests together, or replay the model as a CUDA graph. In an "
    f"inference engine, check that eager mode is off.{_TRACING_COST}",
    Program.OTHER: "Replay the loop as a graph, fuse kernels, or give each one more "
    'work. In PyTorch, torch.compile\'s mode="reduce-overhead" makes CUDA graphs; a language '
    f"model also needs a static cache for that.{_TRACING_COST}",
}
FOR_DATA = (
    "Load batches further ahead, with more DataLoader workers or a larger prefetch_factor. "
    "Look for samples that are slow to read, and set persistent_workers=True if epochs start late."
)
FOR_EXPOSED = (
    "Overlap collectives with compute, or give each rank more work between them. Check also that "
    "they use the fastest link; the table of collectives has their bandwidth."
)
FOR_PAUSES = {
    Program.TRAINING: "Move the host's work out of the step, or do it while the GPU runs. Look at "
    "preparing batches, logging and waiting for results; a span around each tells them apart.",
    Program.SERVER: "Serve other requests while one is on the host, or batch them. Look at "
    "decoding, tokenising and calls to other services; a span around each tells them apart.",
    Program.OTHER: "Find what the host does between launches, with a span or an NVTX range around "
    "each stage. Then do it while the GPU runs. A program that waits for input or for requests "
    "looks the same.",
}
FOR_MEMORY = {
    Program.TRAINING: "Look for tensors that outlive their step, such as losses kept without "
    ".item() or .detach(). Inputs that keep getting larger do the same.",
    Program.SERVER: "Look for a cache with no limit, or tensors that outlive their request. In "
    "PyTorch, run the model under torch.inference_mode().",
    Program.OTHER: "Look for buffers that the loop allocates and never frees, or results that it "
    "keeps on the device.",
}
FOR_REASON = {
    Reason.DATA: FOR_DATA,
    Reason.HOST: "Find what the host does there, such as collecting garbage, logging, compiling "
    "or waiting for a file. A span around each suspect names it in the next report.",
    Reason.CHECKPOINT: "Save checkpoints in the background, or less often. In PyTorch, "
    "torch.distributed.checkpoint.async_save does the first.",
    Reason.RANKS: "Look at the same steps on the other ranks. If none of them is late, look at "
    "the network.",
    Reason.COPIES: "Copy less, or from pinned memory on a stream of its own.",
    Reason.MORE_WORK: "Compare their inputs with those of the others, and limit or split the "
    "large ones. Look also for work that only they do, such as evaluation.",
    Reason.LONGER_WORK: "Compare their inputs' sizes with those of the others. If those are the "
    "same, look for a throttled GPU, or another process on it.",
    Reason.QUEUE: "Limit how much work runs on the GPU at once, or give it a second one.",
}
