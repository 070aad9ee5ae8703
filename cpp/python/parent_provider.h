#pragma once

#include <optional>

#include "model/parent.h"

namespace otel_gpu::python {

// Gives a parent to launches that are under no open span of the program's: a framework's step, or
// the span that a framework's own thread works for.
struct ParentProvider {
  // Called at each such launch, without the GIL, and only while the thread's Python state may be
  // read. It must not lock or allocate. With no answer the next provider is asked, and after the
  // last the launch goes under the process's own parent. An empty Parent leaves it unattributed.
  std::optional<Parent> (*parent)(Purpose) noexcept = nullptr;
  const ParentProvider* next = nullptr;
};

// For good, and ahead of those that were added before. Needs the GIL.
void add_parent_provider(ParentProvider& provider) noexcept;

// The first answer that a provider gives for the calling thread.
std::optional<Parent> provided_parent(Purpose purpose) noexcept;

}  // namespace otel_gpu::python
