"""What the page's terms mean. Each is shown beside the thing that it names."""

from otel_gpu.report.table import Table
from otel_gpu.schema import Attribute, DefaultCounter

_EVERY_TABLE = {
    "p50": "The median: half took this long or less.",
    "p90": "Nine in ten took this long or less.",
    "p99": "99 in 100 took this long or less.",
}
_COLUMNS: dict[str, dict[str, str]] = {
    "devices": {
        "captured": "How long the tracer was recording, start-up included.",
        "busy": "Time with at least one of this process's operations on the device.",
        "loop": "The time that the verdict is about. It leaves out loading and warming up.",
        "idle_share": "The share of that time with none of its operations on the device.",
    },
    "slowest": {
        "number": "A step's own number, or else its place in the order, from 0.",
        "span_id": "Its span's id, to find it in a trace store.",
        "seconds": "A request lasts as long as its span. A step lasts from when the one before it "
        "had finished on the GPU until it has itself, so it can differ from its span.",
        "usual": "The median of those with the same name, in that process and part of the run.",
        "busy": "The time in which the GPU worked for it.",
        "cause": "What took longer in it than usual.",
    },
    "steps": {
        "compute": "The device ran a kernel or a graph.",
        "communication": "The device ran a collective, and no kernel beside it.",
        "copy": "The device only copied or filled memory.",
        "idle": "The device did nothing: it waited for data, or for the host to launch work.",
    },
    "spans": {
        "name": "A named part of the program, such as a request, a step or a step's phase.",
        "gpu_calls": "The calls that launched anything, themselves or in a span inside them.",
        "wall": "Time by the clock from start to end, summed over the calls.",
        "wall_p50": "The median call's wall time.",
        "wall_p99": "99 calls in 100 took this long or less.",
        "gpu_time": "Time on the device of all that it and the spans inside it launched, summed.",
        "own_gpu_time": "The part of the GPU time that no span inside it launched.",
        "operations": "Kernels, copies, fills, collectives, waits, allocations and module loads.",
        "waits": "Time that the host spent waiting for the device, in synchronising calls.",
    },
    "span_names": {
        "root": "The outermost span around it.",
        "own_gpu_time": "Time on the device of what it launched itself.",
    },
    "kernels": {
        "kernel": "A function that runs on the device.",
        "category": "What kind of work it does, going by its name.",
        "share": "Its part of the time of all kernels.",
        "blocks": "Blocks of threads in a typical launch. Too few leave much of the device unused.",
        "occupancy": "The share of a multiprocessor's warps that a launch can keep resident.",
        "occupancy_limit": "The resource that keeps occupancy below 100%.",
    },
    "verdicts": {
        "verdict": "Whether memory, compute or latency limits it, going by hardware counters.",
        "compute": "The larger of tensor activity and issue activity, as a share of the peak.",
        DefaultCounter.DRAM_UTILIZATION: "Traffic to the device's memory, as a share of its peak.",
        DefaultCounter.L2_HIT_RATE: "The share of accesses that the second-level cache served.",
        "measured": "The share of its time in which counters were sampled.",
    },
    "operations": {
        "type": "A memcpy is a copy and a memset a fill. A sync is the host waiting for the "
        "device, and a module_load is the loading of kernels' code.",
    },
    "transfers": {
        "host_memory": "The device reaches pinned memory directly. Pageable memory takes an "
        "extra copy, and can hold the host up.",
        "bandwidth": "Bytes divided by the time of the copies.",
        "size_p50": "The size of the median copy.",
    },
    "collectives": {
        "operation": "A collective: an exchange in which all ranks of a group take part.",
        "straggler": "The rank that the others wait for.",
    },
    "ranks": {
        "time": "Time in collectives, including the wait for the other ranks.",
        "exposed": "Time in collectives with no kernel running beside them.",
        "overlap": "The share of the time in collectives with a kernel running beside them.",
    },
    "paging": {"trigger": "Why the driver moved the pages."},
    "power": {
        "measured": "The time from the first reading of energy to the last.",
        "power_limit": "The power above which the card slows itself down.",
        "peak_memory": "The most memory in use on the card, by all processes.",
    },
    "dropped": {"reason": "Why the tracer or the recording lost something."},
}

# By `Lane.role`.
LANES = {
    "spans": "The program's own spans, steps and phases, as the host ran them.",
    "host calls": "The host waiting for a device, allocating, loading code or calling the runtime.",
    "work": "What each span launched on that device, from its first operation to its last. "
    "The paler the bar, the less of that time the device was busy.",
    "stream": "A queue of the device. Its kernels, copies and collectives run in order.",
    "paging": "Page faults, and pages of managed memory on the move.",
}

ATTRIBUTES = {
    Attribute.ATTRIBUTED: "whether it was launched under an open span",
    Attribute.BUSY_TIME: "with at least one of its operations on the device",
    Attribute.OPERATION_TIME: "its operations' time on the device, summed",
    Attribute.SYNC_TIME: "the host waiting for the device",
    Attribute.EXPOSED_TIME: "in collectives with no kernel beside them",
    Attribute.QUEUE_TIME: "from its launch to its start",
    Attribute.KERNEL_GRID: "blocks",
    Attribute.KERNEL_BLOCK: "threads in a block",
    Attribute.KERNEL_REGISTERS: "for each thread",
    Attribute.KERNEL_SHARED_MEMORY: "for each block",
    Attribute.KERNEL_LOCAL_MEMORY: "each thread's stack and spilled registers",
    Attribute.KERNEL_OCCUPANCY: "of a multiprocessor's warps, in theory",
    Attribute.TRANSFER_PAGEABLE: "whether the host's memory was not pinned",
    Attribute.COLLECTIVE_SEQUENCE: "equal on every rank",
    Attribute.ALGORITHM_BANDWIDTH: "its size divided by its time",
    Attribute.BUS_BANDWIDTH: "scaled to compare with a link's peak",
}


def of_columns(table: Table) -> dict[str, str]:
    """By the key of each column whose heading does not say it all."""
    known = _EVERY_TABLE | _COLUMNS.get(table.key, {})
    return {column.key: known[column.key] for column in table.columns if column.key in known}
