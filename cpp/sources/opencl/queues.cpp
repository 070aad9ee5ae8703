// Turns profiling on in every queue, and hides that from a program that did not ask for it.

#include <mutex>
#include <unordered_map>
#include <vector>

#include "sources/common/opencl_overlap.h"
#include "sources/opencl/dispatch.h"
#include "sources/opencl/opencl_source.h"

namespace otel_gpu::opencl {
namespace {

using Properties = std::vector<Bits>;  // Keys and values, then a zero. Empty for a null list.

// The queues that we changed, with the properties that the program gave.
class ChangedQueues {
 public:
  void record(Queue queue, std::optional<Properties> original) {
    const std::scoped_lock lock(mutex_);
    queues_.erase(queue);  // The driver may have reused a released queue's address.
    if (original) queues_.emplace(queue, std::move(*original));
  }

  std::optional<Properties> original(Queue queue) {
    const std::scoped_lock lock(mutex_);
    const auto found = queues_.find(queue);
    return found != queues_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Queue, Properties> queues_;
};

ChangedQueues& changed_queues() {
  static auto* queues = new ChangedQueues;  // Programs use queues while they exit.
  return *queues;
}

// PoCL gives a CPU its maker's id, so the type matters too.
void claim(DeviceId device) {
  const auto vendor = query<PciVendor>(kGetDeviceInfo, device, kDeviceVendorId);
  const Bits type = query<Bits>(kGetDeviceInfo, device, kDeviceType).value_or(0);
  if (vendor && (type & kDeviceTypeGpu) != 0) overlap::with(*vendor).has_traced_queue = true;
}

// Whatever goes wrong with our version, the program gets the result of its own call.
template <class Create>
Queue create_profiled(DeviceId device, Bits flags, Properties original, Create create) {
  const bool traced = OpenClSource::attach();
  const bool change = traced && (flags & (kQueueProfilingEnable | kQueueOnDevice)) == 0;
  Queue queue = change ? create(true) : nullptr;
  if (queue != nullptr) {
    changed_queues().record(queue, std::move(original));
  } else {
    queue = create(false);
    changed_queues().record(queue, std::nullopt);
  }
  if (traced && queue != nullptr) claim(device);
  return queue;
}

Queue create_queue(Context context, DeviceId device, Bits flags, Status* status) {
  return create_profiled(device, flags, {}, [&](bool profiled) {
    return next(kCreateCommandQueue)(context, device,
                                     flags | (profiled ? kQueueProfilingEnable : 0), status);
  });
}

Queue create_queue_with_properties(Context context, DeviceId device, const Bits* list,
                                   Status* status) {
  Properties original;
  Properties changed;
  Bits flags = 0;
  for (const Bits* property = list; property != nullptr && property[0] != 0; property += 2) {
    original.insert(original.end(), property, property + 2);
    if (property[0] == kQueueProperties) {
      flags = property[1];
    } else {
      changed.insert(changed.end(), property, property + 2);
    }
  }
  if (list != nullptr) original.push_back(0);
  changed.insert(changed.end(), {kQueueProperties, flags | kQueueProfilingEnable, 0});
  return create_profiled(device, flags, std::move(original), [&](bool profiled) {
    return next(kCreateCommandQueueWithProperties)(context, device,
                                                   profiled ? changed.data() : list, status);
  });
}

Status get_queue_info(Queue queue, Uint what, Size capacity, void* value, Size* size) {
  const bool revealing = what == kQueueProperties || what == kQueuePropertiesArray;
  const auto original = revealing ? changed_queues().original(queue) : std::nullopt;
  if (original && what == kQueuePropertiesArray) {
    // A driver from before OpenCL 3.0 refuses this query.
    const Status status = next(kGetCommandQueueInfo)(queue, what, 0, nullptr, size);
    if (status != kSuccess) return status;
    return answer(std::as_bytes(std::span(*original)), capacity, value, size);
  }
  const Status status = next(kGetCommandQueueInfo)(queue, what, capacity, value, size);
  if (original && status == kSuccess && value != nullptr)
    *static_cast<Bits*>(value) &= ~kQueueProfilingEnable;
  return status;
}

Status get_profiling_info(ClEvent event, Uint what, Size capacity, void* value, Size* size) {
  const auto queue = query<Queue>(kGetEventInfo, event, kEventCommandQueue);
  if (queue && changed_queues().original(*queue)) return kProfilingInfoNotAvailable;
  return next(kGetEventProfilingInfo)(event, what, capacity, value, size);
}

}  // namespace

void hook_queues(Hooks& hooks) {
  hooks.set(kCreateCommandQueue, create_queue);
  hooks.set(kCreateCommandQueueWithProperties, create_queue_with_properties);
  hooks.set(kGetCommandQueueInfo, get_queue_info);
  hooks.set(kGetEventProfilingInfo, get_profiling_info);
}

}  // namespace otel_gpu::opencl
