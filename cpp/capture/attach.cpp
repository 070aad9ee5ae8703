#include "capture/attach.h"

#include <atomic>

#include "capture/tracer.h"

namespace otel_gpu {
namespace {

std::atomic<Starter> registered_starter{nullptr};

}  // namespace

bool ensure_started() noexcept {
  if (const Starter start = registered_starter.load()) start();
  return Tracer::instance().started();
}

void set_starter(Starter starter) noexcept { registered_starter = starter; }

}  // namespace otel_gpu
