#pragma once

#include <cstdint>
#include <optional>

namespace otel_gpu {

// Makes the ids that the calling thread draws depend on `seed` alone, or with none, random again.
void seed_ids(std::optional<std::uint64_t> seed);

}  // namespace otel_gpu
