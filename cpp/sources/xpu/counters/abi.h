// The metrics of Level Zero's tools interface. Whatever is added here needs a row in
// tests/abi/level_zero_layout.cpp.

#pragma once

#include "sources/xpu/ze_abi.h"

namespace otel_gpu::xpu::zet {

using ze::Handle;
using ze::Result;
using Text = std::array<char, 256>;

inline constexpr Result kNoPermission = 0x70010000, kNotAvailable = 0x70010001,
                        kDroppedData = 0x70020001, kInUse = 0x78000006;
inline constexpr std::uint32_t kTimeBased = 2;
inline constexpr std::uint32_t kEachValue = 0;

struct TimerProperties {
  std::uint32_t structure = 0x9;
  const void* next = nullptr;
  std::uint64_t ticks_per_second = 0;
  std::uint64_t bits = 0;
};

struct GroupProperties {
  std::uint32_t structure = 0x1;
  void* next = nullptr;
  Text name{};
  Text description{};
  std::uint32_t sampling = 0;
  std::uint32_t domain = 0;
  std::uint32_t metric_count = 0;
};

// NOLINTNEXTLINE(performance-enum-size)
enum class MetricType : std::uint32_t { duration, event, event_with_range, throughput };

struct MetricProperties {
  std::uint32_t structure = 0x2;
  void* next = nullptr;
  Text name{};
  Text description{};
  Text component{};
  std::uint32_t tier = 0;
  MetricType type{};
  std::uint32_t value_type = 0;
  Text unit{};
};

struct StreamerDescription {
  std::uint32_t structure = 0x3;
  const void* next = nullptr;
  std::uint32_t reports_per_notice = 0;
  std::uint32_t period = 0;  // In nanoseconds.
};

struct Value {
  // NOLINTNEXTLINE(performance-enum-size)
  enum class Type : std::uint32_t { uint32, uint64, float32, float64 } type;
  union {
    std::uint32_t uint32;
    std::uint64_t uint64;
    float float32;
    double float64;
  };
};

struct KernelDescription {
  std::uint32_t structure;
  const void* next;
  std::uint32_t flags;
  const char* name;
};

struct CreateKernelCall {
  Handle* module;
  const KernelDescription** description;
  Handle** kernel;
};

using List = Result(Handle owner, std::uint32_t* count, Handle* items);
using GetGroupProperties = Result(Handle group, GroupProperties* properties);
using GetMetricProperties = Result(Handle metric, MetricProperties* properties);
using Activate = Result(Handle context, Handle device, std::uint32_t count, Handle* groups);
using OpenStreamer = Result(Handle context, Handle device, Handle group, StreamerDescription*,
                            Handle event, Handle* streamer);
using CloseStreamer = Result(Handle streamer);
using ReadStreamer = Result(Handle streamer, std::uint32_t reports, std::size_t* size,
                            std::uint8_t* bytes);
using Calculate = Result(Handle group, std::uint32_t kind, std::size_t size,
                         const std::uint8_t* bytes, std::uint32_t* sets, std::uint32_t* count,
                         std::uint32_t* counts, Value* values);
using GetTimestamps = Result(Handle group, std::uint8_t of_host, std::uint64_t* global,
                             std::uint64_t* metric_ticks);
using GetExtension = Result(Handle driver, const char* name, void** function);
using GetKernelAddress = Result(Handle kernel, std::uint64_t* address);
using GetKernelBinary = Result(Handle kernel, std::size_t* size, std::uint8_t* bytes);

}  // namespace otel_gpu::xpu::zet
