#pragma once

#include <cstdint>

namespace otel_gpu::mpi {

// Traces the MPI library that the process has loaded, if it has one; the first call that finds one
// decides. `job` is the same on every rank, and not zero. `unused` vouches that the program has not
// used MPI yet, even if it is initialised.
void attach(std::uint64_t job, bool unused) noexcept;

// The same, with the job that `otel-gpu run` names.
void prepare_without_python() noexcept;

}  // namespace otel_gpu::mpi
