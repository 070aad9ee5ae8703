#pragma once

#include <utility>

namespace otel_gpu {

// Runs an action when its scope ends, also by an exception.
template <class Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(std::move(action)) {}
  ~Finally() { action_(); }
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;

 private:
  Action action_;
};

}  // namespace otel_gpu
