#include "lifecycle/resource.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <random>
#include <variant>

#include "base/environment.h"
#include "base/pairs.h"
#include "base/text.h"
#include "model/job.h"
#include "model/schema.h"
#include "otlp/common.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr unsigned kAttributes = 1;
constexpr std::size_t kLongestText = 1 << 16;

std::string random_uuid() {
  std::random_device entropy;
  std::array<std::uint8_t, 16> bytes{};
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(entropy());
  bytes[6] = (bytes[6] & 0x0FU) | 0x40U;  // Version 4.
  bytes[8] = (bytes[8] & 0x3FU) | 0x80U;
  return format_uuid(bytes.data());
}

// The same for as long as the process lives, and another in a forked child.
std::string instance_id() {
  struct Instance {
    pid_t process;
    std::string id;
  };
  static std::atomic<const Instance*> current{nullptr};  // Never freed: others may be reading it.
  const Instance* known = current;
  if (known == nullptr || known->process != getpid()) {
    auto made = std::make_unique<const Instance>(Instance{getpid(), random_uuid()});
    if (current.compare_exchange_strong(known, made.get())) known = made.release();
  }
  return known->id;
}

}  // namespace

ResourceAttributes process_attributes() {
  const Job job = current_job();
  ResourceAttributes values{{resource_attribute::kServiceInstanceId, instance_id()},
                            {resource_attribute::kHostName, exportable(host_name(), kLongestText)}};
  if (!job.id.empty()) values[resource_attribute::kJobId] = job.id;
  if (job.rank) values[std::string(attribute::kRank)] = *job.rank;
  if (job.local_rank) values[resource_attribute::kLocalRank] = *job.local_rank;
  if (job.world_size) values[resource_attribute::kWorldSize] = *job.world_size;
  return values;
}

std::string resource_without_sdk() {
  const std::string program = program_invocation_short_name;
  ResourceAttributes values = process_attributes();
  values.insert({{resource_attribute::kServiceName, "unknown_service:" + program},
                 {"process.executable.name", program},
                 {"telemetry.sdk.name", "otel-gpu"},
                 {"telemetry.sdk.language", "cpp"},
                 {"telemetry.sdk.version", OTEL_GPU_VERSION}});
  for (const auto& [key, value] : environment_pairs("OTEL_RESOURCE_ATTRIBUTES"))
    values[key] = value;
  if (const std::string_view name = environment("OTEL_SERVICE_NAME"); !name.empty())
    values[resource_attribute::kServiceName] = std::string(name);
  values[resource_attribute::kProcessId] = getpid();

  std::string resource;
  otlp::ProtoWriter out(resource);
  otlp::Attributes attributes(out, kAttributes);
  for (const auto& [key, value] : values) {
    const std::string name = exportable(key, kLongestText);
    if (const auto* text = std::get_if<std::string>(&value)) {
      attributes.add(name, exportable(*text, kLongestText));
    } else {
      attributes.add(name, std::get<int>(value));
    }
  }
  return resource;
}

}  // namespace otel_gpu::lifecycle
