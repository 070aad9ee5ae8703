#include "capture/attach.h"

#include <pthread.h>

#include <memory>

namespace otel_gpu {
namespace {

std::atomic<Starter> registered_starter{nullptr};
std::atomic<AttachOnce*> first_listed{nullptr};

}  // namespace

bool ensure_started() noexcept {
  if (const Starter start = registered_starter.load()) start();
  return Tracer::instance().started();
}

void set_starter(Starter starter) noexcept { registered_starter = starter; }

void AttachOnce::reset_at_forks() noexcept {
  if (listed_.exchange(true)) return;
  AttachOnce* next = first_listed;
  do {
    next_listed_ = next;
  } while (!first_listed.compare_exchange_weak(next, this));
  if (next == nullptr) pthread_atfork(nullptr, nullptr, reset_all_in_child);
}

void AttachOnce::reset_all_in_child() noexcept {
  for (AttachOnce* each = first_listed; each != nullptr; each = each->next_listed_) {
    std::construct_at(&each->mutex_);  // The thread that held it does not exist here.
    each->source_ = nullptr;
    if (each->rules_.again_in_child) each->attempted_ = false;
    each->finished_ = each->attempted_.load();
  }
}

}  // namespace otel_gpu
