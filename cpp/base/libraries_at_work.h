#pragma once

#include "base/api.h"

// Libraries start threads and open descriptors as they work for us, at times that we do not choose:
// gRPC does both again inside every fork. So their calls to the C library are redirected.
// `library` is a dlopen handle.
namespace otel_gpu {

// The threads that it starts from now on block every signal.
OTEL_GPU_API void block_signals_in_threads_of(void* library);

enum class Opener : bool { any_thread, thread_at_work_for_us };

// The sockets, pollers and wake-ups that it opens from now on go through descriptors::keep().
OTEL_GPU_API void keep_descriptors_of(void* library, Opener opener);

// Whether the calling thread is at work for us.
OTEL_GPU_API bool& at_work_for_us() noexcept;

}  // namespace otel_gpu
