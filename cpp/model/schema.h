#pragma once

#include <string_view>

// Every attribute and metric that the tracer emits. A test holds docs/reference.md to this file.
namespace otel_gpu::otlp {

inline constexpr std::string_view kWorkSpanName = "gpu.work";
inline constexpr std::string_view kMixedRollUpName = "other operations";

namespace attribute {

inline constexpr std::string_view kDeviceId = "hw.id";
inline constexpr std::string_view kDeviceName = "hw.name";
inline constexpr std::string_view kDeviceIndex = "gpu.index";
inline constexpr std::string_view kRank = "gpu.rank";
inline constexpr std::string_view kAttributed = "gpu.attributed";
inline constexpr std::string_view kOperationCount = "gpu.operation.count";
inline constexpr std::string_view kOperationTime = "gpu.operation.time";
inline constexpr std::string_view kOperationType = "gpu.operation.type";
inline constexpr std::string_view kBusyTime = "gpu.busy.time";
inline constexpr std::string_view kSyncTime = "gpu.sync.time";
inline constexpr std::string_view kKernelCount = "gpu.kernel.count";
inline constexpr std::string_view kTopKernels = "gpu.top_kernels";
inline constexpr std::string_view kTopOperators = "gpu.top_operators";
inline constexpr std::string_view kOperatorName = "gpu.operator.name";
inline constexpr std::string_view kOperatorNode = "gpu.operator.backward_node";
inline constexpr std::string_view kOperatorModule = "gpu.operator.module";
inline constexpr std::string_view kCodeFile = "code.file.path";
inline constexpr std::string_view kCodeLine = "code.line.number";
inline constexpr std::string_view kCodeFunction = "code.function.name";
inline constexpr std::string_view kRangeKind = "gpu.range.kind";
inline constexpr std::string_view kRangeDomain = "gpu.range.domain";
inline constexpr std::string_view kStepNumber = "gpu.step.number";
inline constexpr std::string_view kStepComputeTime = "gpu.step.compute_time";
inline constexpr std::string_view kStepCommunicationTime = "gpu.step.communication_time";
inline constexpr std::string_view kStepCopyTime = "gpu.step.copy_time";
inline constexpr std::string_view kStepIdleTime = "gpu.step.idle_time";
inline constexpr std::string_view kSpanName = "gpu.span.name";
inline constexpr std::string_view kSpanRoot = "gpu.span.root";
inline constexpr std::string_view kCallName = "gpu.api.name";
inline constexpr std::string_view kStreamId = "gpu.stream.id";
inline constexpr std::string_view kQueueTime = "gpu.queue.time";
inline constexpr std::string_view kSubmitDelay = "gpu.submit.delay";
inline constexpr std::string_view kGraphId = "gpu.graph.id";
inline constexpr std::string_view kKernelName = "gpu.kernel.name";
inline constexpr std::string_view kKernelGrid = "gpu.kernel.grid";
inline constexpr std::string_view kKernelBlock = "gpu.kernel.block";
inline constexpr std::string_view kKernelRegisters = "gpu.kernel.registers";
inline constexpr std::string_view kKernelSharedMemory = "gpu.kernel.shared_memory";
inline constexpr std::string_view kKernelOccupancy = "gpu.kernel.occupancy";
inline constexpr std::string_view kKernelOccupancyLimit = "gpu.kernel.occupancy_limit";
inline constexpr std::string_view kKernelLocalMemory = "gpu.kernel.local_memory";
inline constexpr std::string_view kKernelCategory = "gpu.kernel.category";
inline constexpr std::string_view kTransferSize = "gpu.transfer.size";
inline constexpr std::string_view kTransferDirection = "gpu.transfer.direction";
inline constexpr std::string_view kTransferPageable = "gpu.transfer.pageable";
inline constexpr std::string_view kMemorySize = "gpu.memory.size";
inline constexpr std::string_view kMemoryOperation = "gpu.memory.operation";
inline constexpr std::string_view kExposedTime = "gpu.collective.exposed_time";
inline constexpr std::string_view kCollectiveOperation = "gpu.collective.operation";
inline constexpr std::string_view kCollectiveLibrary = "gpu.collective.library";
inline constexpr std::string_view kCollectiveHostTimed = "gpu.collective.host_timed";
inline constexpr std::string_view kCollectiveSize = "gpu.collective.size";
inline constexpr std::string_view kCollectiveDataType = "gpu.collective.data_type";
inline constexpr std::string_view kCollectiveCalls = "gpu.collective.calls";
inline constexpr std::string_view kCollectiveRank = "gpu.collective.rank";
inline constexpr std::string_view kCollectiveRanks = "gpu.collective.ranks";
inline constexpr std::string_view kCollectiveCommunicator = "gpu.collective.communicator";
inline constexpr std::string_view kCollectiveSequence = "gpu.collective.sequence";
inline constexpr std::string_view kCollectiveId = "gpu.collective.id";
inline constexpr std::string_view kAlgorithmBandwidth = "gpu.collective.algorithm_bandwidth";
inline constexpr std::string_view kBusBandwidth = "gpu.collective.bus_bandwidth";
inline constexpr std::string_view kOverlap = "gpu.collective.overlap";
inline constexpr std::string_view kHostMemory = "gpu.transfer.host_memory";
inline constexpr std::string_view kFaultSide = "gpu.page_fault.side";
inline constexpr std::string_view kMigrationTrigger = "gpu.migration.trigger";
inline constexpr std::string_view kCounterName = "gpu.counter.name";
inline constexpr std::string_view kStallCategory = "gpu.stall.category";
inline constexpr std::string_view kStallReason = "gpu.stall.reason";
inline constexpr std::string_view kStallMemory = "gpu.stall.memory";
inline constexpr std::string_view kStallCompute = "gpu.stall.compute";
inline constexpr std::string_view kStallSync = "gpu.stall.synchronization";
inline constexpr std::string_view kStallOther = "gpu.stall.other";
inline constexpr std::string_view kFeature = "feature";
inline constexpr std::string_view kStatus = "status";
inline constexpr std::string_view kReason = "reason";

}  // namespace attribute

struct Metric {
  std::string_view name;
  std::string_view unit;
  std::string_view description;
};

namespace metric {

inline constexpr Metric kKernelLaunches{"gpu.kernel.launches", "{launch}", "Kernels that ran."};
inline constexpr Metric kKernelTime{"gpu.kernel.time", "s", "Device time of kernels, summed."};
inline constexpr Metric kKernelDuration{"gpu.kernel.duration", "s", "Device time of each kernel."};
inline constexpr Metric kOperationDuration{"gpu.operation.duration", "s",
                                           "Duration of each operation."};
inline constexpr Metric kBusyTime{"gpu.busy.time", "s",
                                  "Time with at least one operation on the device."};
inline constexpr Metric kSpanTime{
    "gpu.span.time", "s", "Device time of operations, summed by the span that launched them."};
inline constexpr Metric kMemoryOperations{"gpu.memory.operations", "{operation}",
                                          "Allocations and frees of device memory."};
inline constexpr Metric kMemorySize{"gpu.memory.size", "By", "Bytes allocated and freed."};
inline constexpr Metric kMemoryUsage{"gpu.memory.usage", "By",
                                     "Device memory that the process has allocated and not freed."};
inline constexpr Metric kCalls{"gpu.api.calls", "{call}", "Calls to the GPU runtime."};
inline constexpr Metric kCallTime{"gpu.api.time", "s", "Host time in calls to the GPU runtime."};
inline constexpr Metric kTransferSize{"gpu.transfer.size", "By", "Bytes copied."};
inline constexpr Metric kTransferTime{"gpu.transfer.time", "s", "Device time of copies, summed."};
inline constexpr Metric kCollectiveDuration{
    "gpu.collective.duration", "s",
    "Duration of each collective, waiting for other ranks included."};
inline constexpr Metric kCollectiveSize{"gpu.collective.size", "By", "Bytes in collectives."};
inline constexpr Metric kCollectiveAge{
    "gpu.collective.pending.age", "s",
    "How long the oldest unfinished collective has been running."};
inline constexpr Metric kCommunicationTime{"gpu.communication.time", "s",
                                           "Time with at least one collective on the device."};
inline constexpr Metric kIdleDuration{"gpu.idle.duration", "s", "Each gap between operations."};
inline constexpr Metric kQueueDuration{"gpu.queue.duration", "s",
                                       "From each kernel's launch to its start."};
inline constexpr Metric kCopyDuration{"gpu.copy.duration", "s", "Device time of each copy."};
inline constexpr Metric kCopySize{"gpu.copy.size", "By", "Size of each copy."};
inline constexpr Metric kPageFaults{"gpu.page_faults", "{fault}", "Page faults in unified memory."};
inline constexpr Metric kThrashing{"gpu.page_thrashing", "{event}",
                                   "Times that the driver found a page thrashing."};
inline constexpr Metric kMigrationSize{"gpu.migration.size", "By", "Size of each page migration."};
inline constexpr Metric kMigrationTime{"gpu.migration.time", "s",
                                       "Time of page migrations, summed."};
inline constexpr Metric kCounterValue{"gpu.counter.value", "{value}",
                                      "A hardware counter's mean over the last ten seconds."};
inline constexpr Metric kKernelCounterValue{"gpu.kernel.counter.value", "{value}",
                                            "A hardware counter's mean while a kernel ran alone."};
inline constexpr Metric kKernelCounterTime{"gpu.kernel.counter.time", "s",
                                           "Time that a kernel's mean of a counter covers."};
inline constexpr Metric kStallSamples{"gpu.kernel.stall.samples", "{sample}",
                                      "Sampled warps, by what they waited for."};
inline constexpr Metric kStallLineSamples{"gpu.kernel.stall.line.samples", "{sample}",
                                          "Stalled warps, by source line."};
inline constexpr Metric kFeatureStatus{"otel_gpu.feature.status", "{feature}",
                                       "One for the status of each feature."};
inline constexpr Metric kDropped{"otel_gpu.dropped", "{item}", "What the tracer lost."};
inline constexpr Metric kCaptureTime{"otel_gpu.capture.time", "s", "How long capture was on."};

}  // namespace metric

}  // namespace otel_gpu::otlp
