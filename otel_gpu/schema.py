"""The names in what otel-gpu exports, written once for Python and C++.

The build makes the header model/schema.h from this file, with scripts/generate_schema_header.py.
That happens before the package is installed, so this file must import nothing of it. The classes
are plain ones because every traced program imports them, and enums are slow to define.
"""

SCOPE_NAME = "otel_gpu"
# Only in recordings: what one has lost, and what it carries over from its earlier files.
RECORDING_SCOPE_NAME = "otel_gpu.recording"
CARRIED_OVER_SCOPE_NAME = "otel_gpu.carried_over"
# Of the attributes that are not OpenTelemetry's own.
ATTRIBUTE_PREFIX = "gpu."
# A hardware counter's attribute on a span is this, followed by the counter's name.
COUNTER_ATTRIBUTE_PREFIX = "gpu.counter."
# A metric that is split by kernel or span name gives this many names a series unconditionally.
# So no series is left out of a metric that has had fewer points.
UNCONDITIONAL_SERIES = 128
# The tracer forgets a series' total within this many readings of leaving it out.
REMEMBERED_READINGS = 64
# The finest scale of our exponential histograms, at which buckets are 4.4% wide.
HISTOGRAM_SCALE = 4


class SpanName:
    WORK = "gpu.work"
    MIXED_ROLL_UP = "other operations"
    TRAINING_STEP = "train.step"
    EVALUATION = "evaluation"
    # The phases of a training step.
    DATA = "data"
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"


class ResourceAttribute:
    """A resource also has `Attribute.RANK`, which metric points carry too."""

    SERVICE_NAME = "service.name"
    SERVICE_INSTANCE_ID = "service.instance.id"
    HOST_NAME = "host.name"
    PROCESS_ID = "process.pid"
    JOB_ID = "gpu.job.id"
    LOCAL_RANK = "gpu.local_rank"
    WORLD_SIZE = "gpu.world_size"


class Attribute:
    """Of the tracer's spans and metric points. A test compares them with docs/reference.md."""

    DEVICE_ID = "hw.id"
    DEVICE_NAME = "hw.name"
    DEVICE_INDEX = "gpu.index"
    RANK = "gpu.rank"
    ATTRIBUTED = "gpu.attributed"
    OPERATION_COUNT = "gpu.operation.count"
    OPERATION_TIME = "gpu.operation.time"
    OPERATION_TYPE = "gpu.operation.type"
    BUSY_TIME = "gpu.busy.time"
    SYNC_TIME = "gpu.sync.time"
    KERNEL_COUNT = "gpu.kernel.count"
    TOP_KERNELS = "gpu.top_kernels"
    TOP_OPERATORS = "gpu.top_operators"
    OPERATOR_NAME = "gpu.operator.name"
    OPERATOR_NODE = "gpu.operator.backward_node"
    OPERATOR_MODULE = "gpu.operator.module"
    CODE_FILE = "code.file.path"
    CODE_LINE = "code.line.number"
    CODE_FUNCTION = "code.function.name"
    RANGE_KIND = "gpu.range.kind"
    RANGE_DOMAIN = "gpu.range.domain"
    STEP_NUMBER = "gpu.step.number"
    STEP_COMPUTE_TIME = "gpu.step.compute_time"
    STEP_COMMUNICATION_TIME = "gpu.step.communication_time"
    STEP_COPY_TIME = "gpu.step.copy_time"
    STEP_IDLE_TIME = "gpu.step.idle_time"
    SPAN_NAME = "gpu.span.name"
    SPAN_ROOT = "gpu.span.root"
    CALL_NAME = "gpu.api.name"
    STREAM_ID = "gpu.stream.id"
    QUEUE_TIME = "gpu.queue.time"
    SUBMIT_DELAY = "gpu.submit.delay"
    GRAPH_ID = "gpu.graph.id"
    KERNEL_NAME = "gpu.kernel.name"
    KERNEL_GRID = "gpu.kernel.grid"
    KERNEL_BLOCK = "gpu.kernel.block"
    KERNEL_REGISTERS = "gpu.kernel.registers"
    KERNEL_SHARED_MEMORY = "gpu.kernel.shared_memory"
    KERNEL_OCCUPANCY = "gpu.kernel.occupancy"
    KERNEL_OCCUPANCY_LIMIT = "gpu.kernel.occupancy_limit"
    KERNEL_LOCAL_MEMORY = "gpu.kernel.local_memory"
    KERNEL_CATEGORY = "gpu.kernel.category"
    TRANSFER_SIZE = "gpu.transfer.size"
    TRANSFER_DIRECTION = "gpu.transfer.direction"
    TRANSFER_PAGEABLE = "gpu.transfer.pageable"
    MEMORY_SIZE = "gpu.memory.size"
    MEMORY_OPERATION = "gpu.memory.operation"
    EXPOSED_TIME = "gpu.collective.exposed_time"
    COLLECTIVE_OPERATION = "gpu.collective.operation"
    COLLECTIVE_LIBRARY = "gpu.collective.library"
    COLLECTIVE_HOST_TIMED = "gpu.collective.host_timed"
    COLLECTIVE_SIZE = "gpu.collective.size"
    COLLECTIVE_DATA_TYPE = "gpu.collective.data_type"
    COLLECTIVE_CALLS = "gpu.collective.calls"
    COLLECTIVE_RANK = "gpu.collective.rank"
    COLLECTIVE_RANKS = "gpu.collective.ranks"
    COLLECTIVE_COMMUNICATOR = "gpu.collective.communicator"
    COLLECTIVE_SEQUENCE = "gpu.collective.sequence"
    COLLECTIVE_ID = "gpu.collective.id"
    ALGORITHM_BANDWIDTH = "gpu.collective.algorithm_bandwidth"
    BUS_BANDWIDTH = "gpu.collective.bus_bandwidth"
    OVERLAP = "gpu.collective.overlap"
    HOST_MEMORY = "gpu.transfer.host_memory"
    FAULT_SIDE = "gpu.page_fault.side"
    MIGRATION_TRIGGER = "gpu.migration.trigger"
    COUNTER_NAME = "gpu.counter.name"
    STALL_CATEGORY = "gpu.stall.category"
    STALL_REASON = "gpu.stall.reason"
    STALL_MEMORY = "gpu.stall.memory"
    STALL_COMPUTE = "gpu.stall.compute"
    STALL_SYNC = "gpu.stall.synchronization"
    STALL_OTHER = "gpu.stall.other"
    FEATURE = "feature"
    STATUS = "status"
    REASON = "reason"


class MetricName(str):
    """A metric's name, which also carries what is exported beside it."""

    unit: str
    description: str

    def __new__(cls, name: str, unit: str = "", description: str = "") -> "MetricName":
        self = super().__new__(cls, name)
        self.unit, self.description = unit, description
        return self


class Metric:
    """The tracer's metrics. A test compares them with docs/reference.md."""

    KERNEL_LAUNCHES = MetricName("gpu.kernel.launches", "{launch}", "Kernels that ran.")
    KERNEL_TIME = MetricName("gpu.kernel.time", "s", "Device time of kernels, summed.")
    KERNEL_DURATION = MetricName("gpu.kernel.duration", "s", "Device time of each kernel.")
    OPERATION_DURATION = MetricName("gpu.operation.duration", "s", "Duration of each operation.")
    BUSY_TIME = MetricName("gpu.busy.time", "s", "Time with at least one operation on the device.")
    SPAN_TIME = MetricName(
        "gpu.span.time", "s", "Device time of operations, summed by the span that launched them."
    )
    MEMORY_OPERATIONS = MetricName(
        "gpu.memory.operations", "{operation}", "Allocations and frees of device memory."
    )
    MEMORY_SIZE = MetricName("gpu.memory.size", "By", "Bytes allocated and freed.")
    MEMORY_USAGE = MetricName(
        "gpu.memory.usage", "By", "Device memory that the process has allocated and not freed."
    )
    CALLS = MetricName("gpu.api.calls", "{call}", "Calls to the GPU runtime.")
    CALL_TIME = MetricName("gpu.api.time", "s", "Host time in calls to the GPU runtime.")
    TRANSFER_SIZE = MetricName("gpu.transfer.size", "By", "Bytes copied.")
    TRANSFER_TIME = MetricName("gpu.transfer.time", "s", "Device time of copies, summed.")
    COLLECTIVE_DURATION = MetricName(
        "gpu.collective.duration",
        "s",
        "Duration of each collective, waiting for other ranks included.",
    )
    COLLECTIVE_SIZE = MetricName("gpu.collective.size", "By", "Bytes in collectives.")
    COLLECTIVE_AGE = MetricName(
        "gpu.collective.pending.age",
        "s",
        "How long the oldest unfinished collective has been running.",
    )
    COMMUNICATION_TIME = MetricName(
        "gpu.communication.time", "s", "Time with at least one collective on the device."
    )
    IDLE_DURATION = MetricName("gpu.idle.duration", "s", "Each gap between operations.")
    QUEUE_DURATION = MetricName(
        "gpu.queue.duration", "s", "From each kernel's launch to its start."
    )
    COPY_DURATION = MetricName("gpu.copy.duration", "s", "Device time of each copy.")
    COPY_SIZE = MetricName("gpu.copy.size", "By", "Size of each copy.")
    PAGE_FAULTS = MetricName("gpu.page_faults", "{fault}", "Page faults in unified memory.")
    THRASHING = MetricName(
        "gpu.page_thrashing", "{event}", "Times that the driver found a page thrashing."
    )
    MIGRATION_SIZE = MetricName("gpu.migration.size", "By", "Size of each page migration.")
    MIGRATION_TIME = MetricName("gpu.migration.time", "s", "Time of page migrations, summed.")
    COUNTER_VALUE = MetricName(
        "gpu.counter.value", "{value}", "A hardware counter's mean over the last ten seconds."
    )
    KERNEL_COUNTER_VALUE = MetricName(
        "gpu.kernel.counter.value", "{value}", "A hardware counter's mean while a kernel ran alone."
    )
    KERNEL_COUNTER_TIME = MetricName(
        "gpu.kernel.counter.time", "s", "Time that a kernel's mean of a counter covers."
    )
    STALL_SAMPLES = MetricName(
        "gpu.kernel.stall.samples", "{sample}", "Sampled warps, by what they waited for."
    )
    STALL_LINE_SAMPLES = MetricName(
        "gpu.kernel.stall.line.samples", "{sample}", "Stalled warps, by source line."
    )
    FEATURE_STATUS = MetricName(
        "otel_gpu.feature.status", "{feature}", "One for the status of each feature."
    )
    DROPPED = MetricName("otel_gpu.dropped", "{item}", "What the tracer lost.")
    RECORDING_DROPPED = MetricName("otel_gpu.recording.dropped", "{item}", "What a recording lost.")
    CAPTURE_TIME = MetricName("otel_gpu.capture.time", "s", "How long capture was on.")
    FINE_OPERATION_DURATION = MetricName("gpu.operation.duration.fine", "s", "In fine buckets.")
    FINE_COLLECTIVE_DURATION = MetricName("gpu.collective.duration.fine", "s", "In fine buckets.")
    FINE_MIGRATION_SIZE = MetricName("gpu.migration.size.fine", "By", "In fine buckets.")


class TelemetryMetric:
    """What the vendors' management libraries report. devices/metrics.py describes each."""

    UTILIZATION = "hw.gpu.utilization"
    MEMORY_USAGE = "hw.gpu.memory.usage"
    MEMORY_LIMIT = "hw.gpu.memory.limit"
    MEMORY_UTILIZATION = "hw.gpu.memory.utilization"
    PROCESS_MEMORY = "hw.gpu.process.memory.usage"
    POWER = "hw.power"
    POWER_LIMIT = "hw.power.limit"
    ENERGY = "hw.energy"
    TEMPERATURE = "hw.temperature"
    CLOCK = "hw.gpu.clock.frequency"
    THROTTLED = "hw.gpu.throttled"
    STATUS = "hw.status"
    ERRORS = "hw.errors"
    IO = "hw.gpu.io"
    IO_RATE = "hw.gpu.io.rate"


class TelemetryAttribute:
    """Telemetry also has the device's id and name, and the rank, from `Attribute`."""

    VENDOR = "hw.vendor"
    TYPE = "hw.type"
    PARENT = "hw.parent"
    TASK = "hw.gpu.task"
    SENSOR_LOCATION = "hw.sensor_location"
    CLOCK_DOMAIN = "hw.gpu.clock.domain"
    THROTTLE_REASON = "hw.gpu.throttle.reason"
    STATE = "hw.state"
    ERROR_TYPE = "error.type"
    LINK = "hw.gpu.link"
    IO_DIRECTION = "network.io.direction"


# The remaining classes hold attributes' values. Some are enums in C++, numbered in this order.


class OperationType:
    KERNEL = "kernel"
    MEMCPY = "memcpy"
    MEMSET = "memset"
    MAP = "map"
    GRAPH = "graph"
    COLLECTIVE = "collective"
    SYNC = "sync"
    PAGE_FAULT = "page_fault"
    MIGRATION = "migration"
    ALLOCATION = "allocation"
    MODULE_LOAD = "module_load"
    CALL = "call"


class Direction:
    HOST_TO_DEVICE = "host_to_device"
    DEVICE_TO_HOST = "device_to_host"
    DEVICE_TO_DEVICE = "device_to_device"
    PEER_TO_PEER = "peer_to_peer"
    HOST_TO_HOST = "host_to_host"
    UNKNOWN = "unknown"


class HostMemory:
    PAGEABLE = "pageable"
    PINNED = "pinned"


class Trigger:
    """Why pages moved."""

    GPU_PAGE_FAULT = "gpu_page_fault"
    CPU_PAGE_FAULT = "cpu_page_fault"
    PREFETCH = "prefetch"
    SPECULATION = "speculation"
    ACCESS_COUNTERS = "access_counters"
    EVICTION = "eviction"
    UNKNOWN = "unknown"


class Fault:
    GPU = "gpu"
    CPU = "cpu"
    THRASHING = "thrashing"  # The driver's verdict that a page keeps moving back and forth.


class KernelCategory:
    MATMUL = "matmul"
    ATTENTION = "attention"
    CONVOLUTION = "convolution"
    ELEMENTWISE = "elementwise"
    REDUCTION = "reduction"
    EMBEDDING = "embedding"
    DATA_MOVEMENT = "data_movement"
    COMMUNICATION = "communication"
    OTHER = "other"


class CollectiveKind:
    """`nccl_kind` in cpp/model/collective.h lists NCCL's words for these in the same order."""

    ALL_REDUCE = "all_reduce"
    ALL_GATHER = "all_gather"
    REDUCE_SCATTER = "reduce_scatter"
    BROADCAST = "broadcast"
    REDUCE = "reduce"
    ALL_TO_ALL = "all_to_all"
    GATHER = "gather"
    SCATTER = "scatter"
    SCAN = "scan"
    BARRIER = "barrier"
    SEND = "send"
    RECEIVE = "receive"
    SEND_RECEIVE = "send_receive"
    GROUP = "group"  # Calls of several kinds in one kernel.
    UNKNOWN = "collective"


class CollectiveLibrary:
    NCCL = "nccl"
    RCCL = "rccl"
    ONECCL = "oneccl"
    MPI = "mpi"


class Overlap:
    """Whether a kernel ran beside a collective."""

    EXPOSED = "exposed"
    HIDDEN = "hidden"


class DefaultCounter:
    """The hardware counters that mean the same on every vendor's device."""

    SM_ACTIVITY = "sm_activity"
    OCCUPANCY = "occupancy"
    TENSOR_ACTIVITY = "tensor_activity"
    ISSUE_ACTIVITY = "issue_activity"
    DRAM_BANDWIDTH = "dram_bandwidth"
    DRAM_UTILIZATION = "dram_utilization"
    L2_HIT_RATE = "l2_hit_rate"


class Stall:
    MEMORY = "memory"
    COMPUTE = "compute"
    SYNCHRONIZATION = "synchronization"
    OTHER = "other"
    NONE = "none"  # The instruction was issued.


class Feature:
    UNIFIED_MEMORY = "unified_memory"
    CUDA = "cuda"
    DEVICE_LAUNCHES = "device_launches"
    XNACK = "xnack"
    LEVEL_ZERO = "level_zero"
    COUNTERS = "counters"
    STALLS = "stalls"


class FeatureStatus:
    ON = "on"
    OFF = "off"
    BUSY = "busy"
    DENIED = "denied"
    UNAVAILABLE = "unavailable"
    STOPPED = "stopped"


class RecordingLoss:
    """Why a recording lacks something."""

    SPANS_REMOVED = "spans_removed"
    POINTS_REMOVED = "points_removed"
    EXPORT_FAILED = "export_failed"  # GPU spans, which the `Loss` of this name counts too.
    SPANS_UNWRITTEN = "spans_unwritten"
    POINTS_UNWRITTEN = "points_unwritten"
    SDK_QUEUE_FULL = "sdk_queue_full"


class Loss:
    """Why something was dropped."""

    BUFFER_FULL = "buffer_full"
    INVALID_TIME = "invalid_time"
    UNFINISHED = "unfinished"
    OTHER_PROFILER = "other_profiler"
    PARENT_LOST = "parent_lost"
    QUEUE_FULL = "queue_full"
    EXPORT_FAILED = "export_failed"
    REJECTED = "rejected"
    SAMPLE_LOST = "sample_lost"
    UNRECORDED = "unrecorded"
