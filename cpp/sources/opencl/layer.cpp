// The entry points of an OpenCL loader layer (cl_loader_layers), found through OPENCL_LAYERS.

#include <algorithm>
#include <atomic>

#include "base/api.h"
#include "sources/opencl/dispatch.h"

using namespace otel_gpu::opencl;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

OTEL_GPU_API Status clGetLayerInfo(Uint what, Size capacity, void* value, Size* size) {
  if (what != kLayerApiVersion) return kInvalidValue;
  return answer(std::as_bytes(std::span(&kLayerApiVersion100, 1)), capacity, value, size);
}

OTEL_GPU_API Status clInitLayer(Uint entries, void* const* target, Uint* entries_out,
                                void* const** table_out) {
  if (target == nullptr || entries_out == nullptr || table_out == nullptr) return kInvalidValue;
  // Wheels bundle their own loaders. A second one must not get the first one's drivers.
  static std::atomic<bool> taken{false};
  if (taken.exchange(true)) return kInvalidValue;

  static DispatchTable table;
  entries = std::min<Uint>(entries, table.size());
  std::copy_n(target, entries, next_table.begin());
  table = next_table;
  Hooks hooks(table);
  hook_queues(hooks);
  hook_commands(hooks);
  *entries_out = entries;
  *table_out = table.data();
  return kSuccess;
}

// ocl-icd ignores a layer that lacks this one.
OTEL_GPU_API Status clInitLayerWithProperties(Uint entries, void* const* target, Uint* entries_out,
                                              void* const** table_out, const Bits* /*properties*/) {
  return clInitLayer(entries, target, entries_out, table_out);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
