#pragma once

#include <vector>

#include "base/api.h"

// The descriptors that exist only because of us. A daemon closes every descriptor without looking,
// and reuses the numbers. No function here takes a lock, so a forked child may call them all.
namespace otel_gpu::descriptors {

// Grows the kernel's table up to our numbers. Once the process has a second thread, that takes
// 10 ms of waiting.
OTEL_GPU_API void make_room() noexcept;

// Takes a new descriptor, or -1. Returns its new number, far above those that the program is about
// to get or to name in dup2().
OTEL_GPU_API int keep(int descriptor) noexcept;

// For one whose number a library knows already.
OTEL_GPU_API void keep_in_place(int descriptor) noexcept;

// Closes any descriptor. That of a file which was kept must be closed here.
OTEL_GPU_API int close(int descriptor);

// Whether this number still stands for a file that was kept.
OTEL_GPU_API bool is_ours(int descriptor) noexcept;

// In rising order.
OTEL_GPU_API std::vector<int> ours();

}  // namespace otel_gpu::descriptors
