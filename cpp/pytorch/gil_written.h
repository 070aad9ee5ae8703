#pragma once

#include <pthread.h>

#include <memory>
#include <mutex>

namespace otel_gpu::pytorch {

// One table that is written only with the GIL, and read without it too. So a fork, which has the
// GIL, never finds it half changed. It is never destroyed, as daemon threads outlive statics.
template <class Table>
class GilWritten {
 public:
  // `action` must not run Python.
  template <class Action>
  static auto use(Action action) {
    const std::scoped_lock lock(shared_->mutex_);
    return action(shared_->table_);
  }

 private:
  GilWritten() {
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&shared_->mutex_); });
  }

  static inline GilWritten* const shared_ = new GilWritten;
  std::mutex mutex_;
  Table table_;
};

}  // namespace otel_gpu::pytorch
