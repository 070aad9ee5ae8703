#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The little of OpenCL's loader ABI that the layer uses, as no package on PyPI carries its headers.
// tests/abi/opencl_layout.cpp checks every line against Khronos's.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): OpenCL's own names.
struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_kernel;
struct _cl_event;
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace otel_gpu::opencl {

using Status = std::int32_t;
using Uint = std::uint32_t;
using Bits = std::uint64_t;
using Size = std::size_t;
using Sizes = const std::size_t*;
using PlatformId = _cl_platform_id*;
using DeviceId = _cl_device_id*;
using Context = _cl_context*;
using Queue = _cl_command_queue*;
using Memory = _cl_mem*;
using Kernel = _cl_kernel*;
using ClEvent = _cl_event*;

template <class Handle>
using GetInfo = Status(Handle, Uint, Size, void*, Size*);
template <class... Arguments>
using Enqueue = Status(Queue, Arguments..., Uint, const ClEvent*, ClEvent*);
template <class... Arguments>
using EnqueueMap = void*(Queue, Arguments..., Uint, const ClEvent*, ClEvent*, Status*);

// An entry of the loader's dispatch table.
template <class Signature>
struct Slot {
  using Function = Signature;
  std::size_t index;
};

// clang-format off
inline constexpr Slot<Status(Uint, PlatformId*, Uint*)> kGetPlatformIDs{0};
inline constexpr Slot<Status(PlatformId, Bits, Uint, DeviceId*, Uint*)> kGetDeviceIDs{2};
inline constexpr Slot<GetInfo<DeviceId>> kGetDeviceInfo{3};
inline constexpr Slot<Queue(Context, DeviceId, Bits, Status*)> kCreateCommandQueue{9};
inline constexpr Slot<GetInfo<Queue>> kGetCommandQueueInfo{12};
inline constexpr Slot<GetInfo<Memory>> kGetImageInfo{21};
inline constexpr Slot<GetInfo<Kernel>> kGetKernelInfo{39};
inline constexpr Slot<Status(Uint, const ClEvent*)> kWaitForEvents{41};
inline constexpr Slot<GetInfo<ClEvent>> kGetEventInfo{42};
inline constexpr Slot<Status(ClEvent)> kRetainEvent{43};
inline constexpr Slot<Status(ClEvent)> kReleaseEvent{44};
inline constexpr Slot<GetInfo<ClEvent>> kGetEventProfilingInfo{45};
inline constexpr Slot<Status(Queue)> kFinish{47};
inline constexpr Slot<Enqueue<Memory, Uint, Size, Size, void*>> kEnqueueReadBuffer{48};
inline constexpr Slot<Enqueue<Memory, Uint, Size, Size, const void*>> kEnqueueWriteBuffer{49};
inline constexpr Slot<Enqueue<Memory, Memory, Size, Size, Size>> kEnqueueCopyBuffer{50};
inline constexpr Slot<Enqueue<Memory, Uint, Sizes, Sizes, Size, Size, void*>> kEnqueueReadImage{51};
inline constexpr Slot<Enqueue<Memory, Uint, Sizes, Sizes, Size, Size, const void*>> kEnqueueWriteImage{52};
inline constexpr Slot<Enqueue<Memory, Memory, Sizes, Sizes, Sizes>> kEnqueueCopyImage{53};
inline constexpr Slot<Enqueue<Memory, Memory, Sizes, Sizes, Size>> kEnqueueCopyImageToBuffer{54};
inline constexpr Slot<Enqueue<Memory, Memory, Size, Sizes, Sizes>> kEnqueueCopyBufferToImage{55};
inline constexpr Slot<EnqueueMap<Memory, Uint, Bits, Size, Size>> kEnqueueMapBuffer{56};
inline constexpr Slot<EnqueueMap<Memory, Uint, Bits, Sizes, Sizes, Size*, Size*>> kEnqueueMapImage{57};
inline constexpr Slot<Enqueue<Memory, void*>> kEnqueueUnmapMemObject{58};
inline constexpr Slot<Enqueue<Kernel, Uint, Sizes, Sizes, Sizes>> kEnqueueNDRangeKernel{59};
inline constexpr Slot<Enqueue<Kernel>> kEnqueueTask{60};
inline constexpr Slot<Enqueue<Memory, Uint, Sizes, Sizes, Sizes, Size, Size, Size, Size, void*>> kEnqueueReadBufferRect{86};
inline constexpr Slot<Enqueue<Memory, Uint, Sizes, Sizes, Sizes, Size, Size, Size, Size, const void*>> kEnqueueWriteBufferRect{87};
inline constexpr Slot<Enqueue<Memory, Memory, Sizes, Sizes, Sizes, Size, Size, Size, Size>> kEnqueueCopyBufferRect{88};
inline constexpr Slot<Enqueue<Memory, const void*, Size, Size, Size>> kEnqueueFillBuffer{102};
inline constexpr Slot<Enqueue<Memory, const void*, Sizes, Sizes>> kEnqueueFillImage{103};
inline constexpr Slot<Queue(Context, DeviceId, const Bits*, Status*)> kCreateCommandQueueWithProperties{123};
inline constexpr Slot<Enqueue<Uint, void*, const void*, Size>> kEnqueueSVMMemcpy{129};
inline constexpr Slot<Enqueue<void*, const void*, Size, Size>> kEnqueueSVMMemFill{130};
inline constexpr Slot<Enqueue<Uint, Bits, void*, Size>> kEnqueueSVMMap{131};
inline constexpr Slot<Enqueue<void*>> kEnqueueSVMUnmap{132};
// clang-format on

struct TopologyAmd {
  Uint type;
  std::array<std::uint8_t, 17> unused;
  std::uint8_t bus;
  std::uint8_t device;
  std::uint8_t function;
};

inline constexpr Status kSuccess = 0;
inline constexpr Status kComplete = 0;
inline constexpr Status kProfilingInfoNotAvailable = -7;
inline constexpr Status kInvalidValue = -30;
inline constexpr Bits kDeviceTypeGpu = 1U << 2U;
inline constexpr Bits kDeviceTypeAll = 0xFFFFFFFF;
inline constexpr Bits kQueueProfilingEnable = 1U << 1U;
inline constexpr Bits kQueueOnDevice = 1U << 2U;
inline constexpr Uint kDeviceType = 0x1000;
inline constexpr Uint kDeviceTopologyAmd = 0x4037;
inline constexpr Uint kDeviceVendorId = 0x1001;
inline constexpr Uint kDeviceName = 0x102B;
inline constexpr Uint kDeviceParentDevice = 0x1042;
inline constexpr Uint kDeviceUuidKhr = 0x106A;
inline constexpr Uint kQueueDevice = 0x1091;
inline constexpr Uint kQueueProperties = 0x1093;
inline constexpr Uint kQueuePropertiesArray = 0x1098;
inline constexpr Uint kImageElementSize = 0x1111;
inline constexpr Uint kKernelFunctionName = 0x1190;
inline constexpr Uint kEventCommandQueue = 0x11D0;
inline constexpr Uint kEventCommandExecutionStatus = 0x11D3;
inline constexpr Uint kProfilingCommandQueued = 0x1280;
inline constexpr Uint kProfilingCommandStart = 0x1282;
inline constexpr Uint kProfilingCommandEnd = 0x1283;
inline constexpr Uint kLayerApiVersion = 0x4240;
inline constexpr Uint kLayerApiVersion100 = 100;

}  // namespace otel_gpu::opencl
