#include "sources/rocm/paging.h"

#include <cstdlib>
#include <string_view>

#include "sources/rocm/rocm_source.h"

namespace otel_gpu::rocm {
namespace {

constexpr std::size_t kBufferBytes = 1 << 18;

void on_records(Handle /*context*/, Handle /*buffer*/, RecordHeader** headers, std::size_t count,
                void* /*data*/, std::uint64_t /*dropped*/) {
  RocmSource* source = attachment.source();
  if (source == nullptr) return;
  for (const RecordHeader* header : std::span(headers, count)) {
    if (header->category != kTracingCategory) continue;
    if (header->kind == Buffered::fault) {
      source->note(*static_cast<const FaultRecord*>(header->payload));
    } else if (header->kind == Buffered::migration) {
      const auto& record = *static_cast<const MigrationRecord*>(header->payload);
      if (record.error == 0) source->note(record);
    } else if (header->kind == Buffered::dropped) {
      source->losses().add(Loss::buffer_full,
                           static_cast<const DroppedRecord*>(header->payload)->count);
    }
  }
}

}  // namespace

bool xnack_enabled() {
  const char* setting = std::getenv("HSA_XNACK");
  return setting != nullptr && std::string_view(setting) == "1";
}

std::optional<Handle> watch_paging(const Sdk& sdk, Handle context) {
  // Earlier releases lose these records, and abort on an event that names a node they do not know.
  if (!xnack_enabled() || sdk.version() < sdk_version(1, 2, 2)) return std::nullopt;
  // Lossless, since the other policy has no second buffer, and drops all that comes after a flush.
  // Only the SDK's own reader of the driver's events ever waits.
  Handle buffer = 0;
  if (sdk.create_buffer(context, kBufferBytes, kBufferBytes / 2, kLossless, on_records, nullptr,
                        &buffer) != kSuccess) {
    return std::nullopt;
  }
  for (const Buffered kind : {Buffered::migration, Buffered::fault, Buffered::dropped}) {
    if (sdk.configure_buffer_tracing_service(context, kind, nullptr, 0, buffer) != kSuccess)
      return std::nullopt;
  }
  return buffer;
}

}  // namespace otel_gpu::rocm
