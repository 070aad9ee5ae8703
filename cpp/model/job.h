#pragma once

#include <optional>
#include <string>

#include "base/api.h"

namespace otel_gpu {

// Which process of which job this is, from what its launcher put in the environment.
struct Job {
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> world_size;
  std::string id;  // Empty if there is none.
};

OTEL_GPU_API Job current_job();

}  // namespace otel_gpu
