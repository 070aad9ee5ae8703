#include "model/options.h"

#include <atomic>
#include <utility>

namespace otel_gpu {
namespace {

// Never freed: a driver's thread may be reading the last ones.
std::atomic<const Options*> current{new Options};

}  // namespace

std::string_view Options::text(std::string_view name) const {
  const auto found = settings.find(name);
  return found != settings.end() ? found->second : std::string_view();
}

void set_options(Settings settings) {
  auto* next = new Options{.settings = std::move(settings)};
  next->whole_graphs = next->text("OTEL_GPU_GRAPHS") == "whole";
  next->host_calls = next->text("OTEL_GPU_API") == "true";
  next->operations = next->text("OTEL_GPU_OPERATIONS") == "true";
  current = next;
}

const Options& options() noexcept { return *current.load(std::memory_order_acquire); }

}  // namespace otel_gpu
