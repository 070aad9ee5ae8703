// The part of Level Zero that we use. Each field that we use needs a row in
// tests/abi/level_zero_layout.cpp, and so does each constant and function.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace otel_gpu::xpu::ze {

using Result = std::uint32_t;
using Handle = void*;
using Uuid = std::array<std::uint8_t, 16>;
using Triple = std::array<std::uint32_t, 3>;  // A group count, or a group size.

inline constexpr Result kSuccess = 0;
inline constexpr std::uint32_t kGpu = 1;  // As a device's type, and among either call's init flags.
inline constexpr std::uint32_t kHostVisible = 1;
inline constexpr std::uint32_t kPrologue = 0;
inline constexpr std::uint32_t kEpilogue = 1;

struct DriverTypes {
  std::uint32_t structure = 0x20021;
  const void* next = nullptr;
  std::uint32_t flags = 0;
};

struct DeviceProperties {
  std::uint32_t structure = 0x3;
  void* next = nullptr;
  std::uint32_t type = 0;
  std::uint32_t vendor = 0;
  std::array<std::uint32_t, 14> unused{};
  std::uint64_t timer_resolution = 0;
  std::uint32_t timestamp_bits = 0;
  std::uint32_t kernel_timestamp_bits = 0;
  Uuid uuid{};
  std::array<char, 256> name{};
};

struct ContextDescription {
  std::uint32_t structure = 0xd;
  const void* next = nullptr;
  std::uint32_t flags = 0;
};

struct EventPoolDescription {
  std::uint32_t structure = 0x10;
  const void* next = nullptr;
  std::uint32_t flags = 0;
  std::uint32_t count = 0;
};

struct EventDescription {
  std::uint32_t structure = 0x11;
  const void* next = nullptr;
  std::uint32_t index = 0;
  std::uint32_t signal_scope = 0;
  std::uint32_t wait_scope = 0;
};

struct TracerDescription {
  std::uint32_t structure = 0x1;
  const void* next = nullptr;
  void* user_data = nullptr;
};

// A tracer is shown a pointer to each of a call's arguments. These are the first few of each.
struct HandleCall {
  Handle* handle;
};

struct LaunchCall {
  Handle* list;
  Handle* kernel;
  const Triple** groups;
  Handle* signal;
};

struct LaunchWithParametersCall {
  Handle* list;
  Handle* kernel;
  const Triple** groups;
  const void** next;
  Handle* signal;
};

struct LaunchWithArgumentsCall {
  Handle* list;
  Handle* kernel;
  const Triple* groups;
  const Triple* group_size;
  void*** arguments;
  const void** next;
  Handle* signal;
};

struct CopyCall {
  Handle* list;
  void** destination;
  const void** source;
  std::size_t* size;
  Handle* signal;
};

struct FillCall {
  Handle* list;
  void** destination;
  const void** pattern;
  std::size_t* pattern_size;
  std::size_t* size;
  Handle* signal;
};

struct SetGroupSizeCall {
  Handle* kernel;
  std::uint32_t* x;
  std::uint32_t* y;
  std::uint32_t* z;
};

struct SubmitCall {
  Handle* queue;  // Or an immediate list.
  std::uint32_t* count;
  Handle** lists;
};

struct WaitCall {
  Handle* handle;
  std::uint64_t* timeout;
};

struct AllocateDeviceCall {
  Handle* context;
  const void** description;
  std::size_t* size;
  std::size_t* alignment;
  Handle* device;
  void*** address;
};

struct AllocateSharedCall {
  Handle* context;
  const void** device_description;
  const void** host_description;
  std::size_t* size;
  std::size_t* alignment;
  Handle* device;
  void*** address;
};

struct FreeCall {
  Handle* context;
  void** address;
};

struct FreeExtCall {
  Handle* context;
  const void** description;
  void** address;
};

struct CreateModuleCall {
  Handle* context;
  Handle* device;
};

template <class Call>
using Callback = void(Call* call, Result result, void* user_data, void** call_data);
template <class Call>
using Register = Result(Handle tracer, std::uint32_t when, Callback<Call>* callback);

using Init = Result(std::uint32_t flags);
using InitDrivers = Result(std::uint32_t* count, Handle* drivers, DriverTypes* types);
using GetDrivers = Result(std::uint32_t* count, Handle* drivers);
using GetDevices = Result(Handle owner, std::uint32_t* count, Handle* devices);
using GetDeviceProperties = Result(Handle device, DeviceProperties* properties);
using GetListHandle = Result(Handle list, Handle* owner);
using IsImmediate = Result(Handle list, std::uint8_t* immediate);
using CreateContext = Result(Handle driver, const ContextDescription*, Handle* context);
using CreateEventPool = Result(Handle context, const EventPoolDescription*, std::uint32_t count,
                               Handle* devices, Handle* pool);
using GetEventPoolFlags = Result(Handle pool, std::uint32_t* flags);
using CreateEvent = Result(Handle pool, const EventDescription*, Handle* event);
using ChangeEvent = Result(Handle event);
using AwaitEvent = Result(Handle event, std::uint64_t timeout);
using CreateTracer = Result(const TracerDescription*, Handle* tracer);
using EnableTracer = Result(Handle tracer, std::uint8_t on);
using DisableTracingLayer = Result();

}  // namespace otel_gpu::xpu::ze
