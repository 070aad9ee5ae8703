#include "otlp/span_attributes.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "model/schema.h"
#include "model/sites.h"

namespace otel_gpu::otlp {
namespace {

template <class... Values>
std::string format(const char* pattern, Values... values) {
  std::array<char, 64> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), pattern, values...));
  return text.data();
}

std::string describe(std::string_view name, const Totals& totals) {
  const double milliseconds = static_cast<double>(totals.device_time) / kMillisecond;
  return std::string(name) + format(": %.3f ms in %lu", milliseconds, totals.count);
}

std::string describe_kernel(const Group& group) {
  return describe(group.label->text, group.totals);
}

std::string describe_site(const Group& group) {
  const std::shared_ptr<const Site> site = site_of(group.site);
  return describe(site ? std::string_view(site->description) : kOther, group.totals);
}

void add_type(Attributes& attributes, const Label& label) {
  attributes.add(attribute::kOperationType, kOperationTypes[index_of(label.type)]);
  add_kind(attributes, label);
  if (label.type != OperationType::collective) return;
  if (label.on_device) {
    attributes.add(attribute::kKernelCategory, kernel_category::kCommunication);
  } else {
    attributes.add(attribute::kCollectiveHostTimed, true);
  }
}

void add_site(Attributes& attributes, SiteId id) {
  const std::shared_ptr<const Site> site = site_of(id);
  if (site == nullptr) return;
  for (const auto& [key, text] : {std::pair(attribute::kOperatorName, &site->operation),
                                  std::pair(attribute::kOperatorNode, &site->node),
                                  std::pair(attribute::kOperatorModule, &site->module),
                                  std::pair(attribute::kCodeFile, &site->file),
                                  std::pair(attribute::kCodeFunction, &site->function)}) {
    if (!text->empty()) attributes.add(key, *text);
  }
  if (site->line != 0) attributes.add(attribute::kCodeLine, site->line);
}

void add_split(Attributes& attributes, const Split& split) {
  attributes.add(attribute::kStepComputeTime, to_seconds(split.compute));
  attributes.add(attribute::kStepCommunicationTime, to_seconds(split.communication));
  attributes.add(attribute::kStepCopyTime, to_seconds(split.copies));
  attributes.add(attribute::kStepIdleTime, to_seconds(split.idle()));
}

void add_size(Attributes& attributes, OperationType type, std::uint64_t bytes) {
  if (type == OperationType::memcpy || type == OperationType::migration) {
    attributes.add(attribute::kTransferSize, bytes);
  } else if (bytes != 0) {
    attributes.add(
        type == OperationType::collective ? attribute::kCollectiveSize : attribute::kMemorySize,
        bytes);
  }
}

void add_totals(Attributes& attributes, const Totals& totals) {
  attributes.add(attribute::kOperationCount, totals.count);
  attributes.add(attribute::kOperationTime, to_seconds(totals.device_time));
}

void add_shape(Attributes& attributes, const KernelShape& shape, const Device& device) {
  if (shape.grid[0] != 0) attributes.add(attribute::kKernelGrid, shape.grid);
  if (shape.block[0] != 0) attributes.add(attribute::kKernelBlock, shape.block);
  if (shape.registers == 0) return;
  attributes.add(attribute::kKernelRegisters, shape.registers);
  attributes.add(attribute::kKernelSharedMemory, shape.shared_memory);
  if (shape.local_memory) attributes.add(attribute::kKernelLocalMemory, *shape.local_memory);
  if (const auto occupancy = device.occupancy ? device.occupancy(shape) : std::nullopt) {
    attributes.add(attribute::kKernelOccupancy, occupancy->share);
    if (!occupancy->limit.empty())
      attributes.add(attribute::kKernelOccupancyLimit, occupancy->limit);
  }
}

void add_collective(Attributes& attributes, const Event& event, const Collective& collective) {
  const std::string communicator = format("%016lx", collective.communicator);
  attributes.add(attribute::kCollectiveCommunicator, communicator);
  attributes.add(attribute::kCollectiveRank, collective.rank);
  attributes.add(attribute::kCollectiveRanks, collective.ranks);
  if (collective.calls > 1) attributes.add(attribute::kCollectiveCalls, collective.calls);
  if (!collective.data_type.empty())
    attributes.add(attribute::kCollectiveDataType, collective.data_type);
  if (collective.sequence) {
    attributes.add(attribute::kCollectiveSequence, *collective.sequence);
    const std::string kind(kCollectiveKinds[index_of(collective.sequence_of)]);
    attributes.add(attribute::kCollectiveId,
                   communicator + format("-%s-%lu", kind.c_str(), *collective.sequence));
  }
  const auto factor = bus_factor(event.label().collective, collective.ranks);
  if (!factor || event.bytes == 0 || event.duration() == 0) return;
  const double bandwidth = static_cast<double>(event.bytes) / to_seconds(event.duration());
  attributes.add(attribute::kAlgorithmBandwidth, bandwidth);
  attributes.add(attribute::kBusBandwidth, bandwidth * *factor);
}

}  // namespace

void add_kind(Attributes& attributes, const Label& label) {
  if (label.type == OperationType::memcpy || label.type == OperationType::migration) {
    attributes.add(attribute::kTransferDirection, kDirections[index_of(label.direction)]);
  }
  if (label.type == OperationType::collective) {
    attributes.add(attribute::kCollectiveOperation, label.text);
    attributes.add(attribute::kCollectiveLibrary, label.qualifier);
  } else if (label.type == OperationType::kernel) {
    attributes.add(attribute::kKernelCategory, label.qualifier);
  } else if (label.type == OperationType::allocation) {
    attributes.add(attribute::kMemoryOperation, label.text);
  } else if (label.type == OperationType::call) {
    attributes.add(attribute::kCallName, label.text);
  } else if (!label.qualifier.empty()) {
    attributes.add(label.type == OperationType::migration ? attribute::kMigrationTrigger
                                                          : attribute::kFaultSide,
                   label.qualifier);
  }
}

void add_work(Attributes& attributes, const WorkReport& work) {
  add_totals(attributes, work.totals);
  for (const auto& [key, value] : work.counters) attributes.add(key, value);
  attributes.add(attribute::kBusyTime, to_seconds(work.busy_time));
  attributes.add(attribute::kKernelCount, work.totals.kernels);
  attributes.add(attribute::kTransferSize, work.bytes_copied);
  if (work.sync_time != 0) attributes.add(attribute::kSyncTime, to_seconds(work.sync_time));
  if (work.exposed_time) attributes.add(attribute::kExposedTime, to_seconds(*work.exposed_time));
  if (!work.top_kernels.empty()) {
    attributes.add(attribute::kTopKernels,
                   work.top_kernels | std::views::transform(describe_kernel));
  }
  if (!work.top_sites.empty()) {
    attributes.add(attribute::kTopOperators, work.top_sites | std::views::transform(describe_site));
  }
  if (work.split) add_split(attributes, *work.split);
}

void add_range(Attributes& attributes, const RangeReport& range) {
  attributes.add(attribute::kRangeKind, ranges::kKinds[index_of(range.kind)]);
  if (range.domain != nullptr) attributes.add(attribute::kRangeDomain, range.domain);
  if (range.step_number) attributes.add(attribute::kStepNumber, *range.step_number);
}

void add_operation(Attributes& attributes, const Operation& operation) {
  const Event& event = operation.event;
  add_type(attributes, event.label());
  add_size(attributes, event.type(), event.bytes);
  for (const auto& [key, value] : operation.counters) attributes.add(key, value);
  if (event.is_paging()) attributes.add(attribute::kOperationCount, event.count);
  if (event.stream) attributes.add(attribute::kStreamId, *event.stream);
  if (event.graph != 0) attributes.add(attribute::kGraphId, event.graph);
  if (event.pageable) attributes.add(attribute::kTransferPageable, *event.pageable);
  if (event.on_device() && operation.launched != 0) {
    attributes.add(attribute::kQueueTime,
                   to_seconds(std::max<Nanos>(event.start - operation.launched, 0)));
  }
  if (event.submit_delay) attributes.add(attribute::kSubmitDelay, to_seconds(*event.submit_delay));
  if (!event.name->full.empty()) attributes.add(attribute::kKernelName, event.name->full);
  if (event.type() == OperationType::kernel) add_shape(attributes, event.shape, *event.device);
  if (event.collective) add_collective(attributes, event, *event.collective);
  add_site(attributes, operation.site);
}

void add_roll_up(Attributes& attributes, const Group& group) {
  add_totals(attributes, group.totals);
  if (group.label == nullptr) return;
  add_type(attributes, *group.label);
  add_site(attributes, group.site);
  add_size(attributes, group.label->type, group.totals.bytes);
  if (group.label->type == OperationType::sync)
    attributes.add(attribute::kSyncTime, to_seconds(group.totals.other_time));
}

}  // namespace otel_gpu::otlp
