#include "capture/tasks.h"

#include <atomic>

namespace otel_gpu {
namespace {

std::atomic<TaskReader> task_reader{nullptr};

}  // namespace

void set_task_reader(TaskReader reader) noexcept { task_reader = reader; }

TaskChain current_tasks() noexcept {
  const TaskReader reader = task_reader.load(std::memory_order_acquire);
  return reader != nullptr ? reader() : TaskChain{};
}

}  // namespace otel_gpu
