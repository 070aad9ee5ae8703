#pragma once

#include <cstdint>

#include "model/names.h"

namespace otel_gpu {

// A source's own table of kernels' names. It is emptied when `Names` forgets its kernels, since the
// pointers in it dangle from then on. For the tracer thread only.
template <class Table>
class NameCache {
 public:
  Table& valid_for(const Names& names) {
    if (generation_ != names.generation()) restart(names.generation());
    return table_;
  }

 private:
  // Not inlined, so that a large empty table is not on the stack of each look-up.
  [[gnu::noinline]] void restart(std::uint32_t generation) {
    table_ = {};
    generation_ = generation;
  }

  Table table_{};
  std::uint32_t generation_ = 0;
};

}  // namespace otel_gpu
