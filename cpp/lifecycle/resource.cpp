#include "lifecycle/resource.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <map>
#include <random>
#include <variant>

#include "base/environment.h"
#include "base/pairs.h"
#include "base/text.h"
#include "otlp/common.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr unsigned kAttributes = 1;
constexpr std::size_t kLongestText = 1 << 16;

using Values = std::map<std::string, std::variant<std::string, int>>;

std::string random_uuid() {
  std::random_device entropy;
  std::array<std::uint8_t, 16> bytes{};
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(entropy());
  bytes[6] = (bytes[6] & 0x0FU) | 0x40U;  // Version 4.
  bytes[8] = (bytes[8] & 0x3FU) | 0x80U;
  return format_uuid(bytes.data());
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string encode_resource(const Job& job) {
  const std::string program = program_invocation_short_name;
  Values values{{"service.name", "unknown_service:" + program},
                {"service.instance.id", random_uuid()},
                {"host.name", host_name()},
                {"process.executable.name", program},
                {"telemetry.sdk.name", "otel-gpu"},
                {"telemetry.sdk.language", "cpp"},
                {"telemetry.sdk.version", OTEL_GPU_VERSION}};
  if (!job.id.empty()) values["gpu.job.id"] = job.id;
  if (job.rank) values["gpu.rank"] = *job.rank;
  if (job.local_rank) values["gpu.local_rank"] = *job.local_rank;
  if (job.world_size) values["gpu.world_size"] = *job.world_size;
  for (const auto& [key, value] : environment_pairs("OTEL_RESOURCE_ATTRIBUTES"))
    values[key] = value;
  if (const std::string_view name = environment("OTEL_SERVICE_NAME"); !name.empty())
    values["service.name"] = std::string(name);
  values["process.pid"] = getpid();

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
