#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/api.h"
#include "model/event.h"

// All that the layers above know of the vendors. One that only calls our entry points, as OpenCL
// and NCCL do, needs no row. otel_gpu/vendors has the Python half of the table.
namespace otel_gpu::vendors {

// What only Python can find out. Each vendor takes what it needs.
struct Hints {
  std::vector<std::string> paths;  // Where its libraries are.
  std::uint64_t job = 1;           // The same on every rank, and not zero.
  bool unused = false;             // Whether the program is sure not to have used it yet.
};

struct Vendor {
  std::string_view name;
  // Attaches now if the program has started the runtime, and otherwise when it does. Returns false
  // if it has found that this machine has no such runtime.
  bool (*prepare)(const Hints& hints);
  // The same under `otel-gpu run`, from that command's variables. It runs inside any vendor's hook.
  void (*prepare_without_python)() = [] {};
  // Whether the program has started this vendor's GPU runtime, traced or not.
  bool (*seen)() = [] { return false; };
  // The file of the profiling library that we hold and others must share, or an empty string.
  const char* (*held_library)() = [] { return ""; };
  // The devices that have counters. It starts the runtime, so it is for a process of our own only.
  std::vector<Device> (*open_devices)(const Hints& hints) = [](const Hints&) {
    return std::vector<Device>();
  };
};

OTEL_GPU_API std::span<const Vendor> all();

// Prepares every vendor, once the tracer has started in a process that has no Python.
void prepare_without_python();

}  // namespace otel_gpu::vendors
