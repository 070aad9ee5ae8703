#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "base/api.h"

namespace otel_gpu {

// One of the lines of work that take turns on a thread, such as an asyncio task or a greenlet. It
// is only compared. Null stands for the whole thread.
using Task = const void*;

// The task that is running, and then those that it runs inside of, such as the code that started
// the event loop. It is empty on a thread whose language we know nothing about.
class TaskChain {
 public:
  static constexpr std::size_t kMaxSize = 8;

  void add_outer(Task task) noexcept {
    if (size_ < kMaxSize) tasks_[size_++] = task;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Task running() const noexcept { return tasks_[0]; }
  [[nodiscard]] Task outermost() const noexcept { return size_ != 0 ? tasks_[size_ - 1] : nullptr; }

  [[nodiscard]] bool is_inside(Task task) const noexcept {
    return task == nullptr || size_ == 0 || std::ranges::find(tasks(), task) != tasks().end();
  }

  // The part from `task` outwards, or `task` alone if it is not in this chain.
  [[nodiscard]] TaskChain from(Task task) const noexcept {
    TaskChain part;
    part.add_outer(task);
    bool passed = false;
    for (const Task each : tasks()) {
      if (passed) part.add_outer(each);
      passed |= each == task;
    }
    return part;
  }

 private:
  [[nodiscard]] std::span<const Task> tasks() const noexcept { return {tasks_.data(), size_}; }

  std::array<Task, kMaxSize> tasks_{};
  std::size_t size_ = 0;
};

// The host language's way to find the calling thread's tasks. It must not lock or allocate.
using TaskReader = TaskChain (*)() noexcept;
OTEL_GPU_API void set_task_reader(TaskReader reader) noexcept;

TaskChain current_tasks() noexcept;

}  // namespace otel_gpu
