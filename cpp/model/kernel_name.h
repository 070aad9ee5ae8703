#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/collective.h"

namespace otel_gpu {

// The symbol as C++ source spells it, or unchanged if it is not a mangled name.
std::string demangle(const std::string& symbol);

// The function's own name and, for a generic kernel, the template argument that says what it
// computes: "vectorized_elementwise_kernel<MulFunctor>".
std::string shorten(std::string_view demangled);

// What an NCCL kernel does, from its short name. Nothing for any other kernel.
std::optional<CollectiveKind> collective_in(std::string_view short_name);

}  // namespace otel_gpu
