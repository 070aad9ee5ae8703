#include "sources/rocm/roctx.h"

#include <algorithm>
#include <atomic>

#include "base/imports.h"
#include "capture/ranges.h"
#include "sources/rocm/arguments.h"

namespace otel_gpu::rocm::roctx {
namespace {

std::string_view text(const char* message) { return message != nullptr ? message : ""; }

// Our ids for the ranges that ROCTx has numbered. Any thread may stop one.
class Started {
 public:
  void add(std::uint64_t theirs, const char* message) noexcept {
    for (std::uint64_t at = theirs; at != theirs + kProbes; ++at) {
      std::uint64_t vacant = 0;
      if (!slot(at).compare_exchange_strong(vacant, kReserved)) continue;
      const RangeId ours = ranges::start(nullptr, text(message));
      slot(at) = ours != 0 ? (theirs << 32U) | ours : 0;
      return;
    }
  }

  void stop(std::uint64_t theirs) noexcept {
    for (std::uint64_t at = theirs; at != theirs + kProbes; ++at) {
      std::uint64_t both = slot(at);
      const auto ours = static_cast<RangeId>(both);
      if (ours != 0 && both == ((theirs << 32U) | ours) &&
          slot(at).compare_exchange_strong(both, 0))
        return ranges::end(ours);
    }
  }

 private:
  static constexpr std::uint64_t kProbes = 64;
  static constexpr std::uint64_t kReserved = 1ULL << 32U;

  std::atomic<std::uint64_t>& slot(std::uint64_t at) { return slots_[at % slots_.size()]; }

  std::array<std::atomic<std::uint64_t>, 1024> slots_{};
};

Started started;
Operation push = -1, pop = -1, start = -1, stop = -1;

void on_call(const Callback& callback) noexcept {
  if (callback.phase != Phase::exit) return;
  const void* payload = callback.payload;
  if (callback.operation == push) {
    ranges::push(nullptr, text(arguments_in<const char*>(payload)));
  } else if (callback.operation == pop) {
    ranges::pop(nullptr);
  } else if (callback.operation == start) {
    started.add(result_in<std::uint64_t>(payload), arguments_in<const char*>(payload));
  } else if (callback.operation == stop) {
    started.stop(arguments_in<std::uint64_t>(payload));
  }
}

namespace older {

Started started;
int (*push)(const char*) = nullptr;
int (*pop)() = nullptr;
std::uint64_t (*start)(const char*) = nullptr;
void (*stop)(std::uint64_t) = nullptr;

int on_push(const char* message) {
  ranges::push(nullptr, text(message));
  return push(message);
}

int on_pop() {
  ranges::pop(nullptr);
  return pop();
}

std::uint64_t on_start(const char* message) {
  const std::uint64_t id = start(message);
  started.add(id, message);
  return id;
}

void on_stop(std::uint64_t id) {
  started.stop(id);
  stop(id);
}

}  // namespace older
}  // namespace

void watch(const Sdk& sdk, Handle context) {
  const std::vector<std::string_view> names = sdk.names(Domain::roctx);
  const auto find = [&](std::string_view name) {
    return static_cast<Operation>(std::ranges::find(names, name) - names.begin());
  };
  push = find("roctxRangePushA");
  pop = find("roctxRangePop");
  start = find("roctxRangeStartA");
  stop = find("roctxRangeStop");
  sdk.subscribe(context, Domain::roctx, {}, on_call);
}

void watch_older_library() {
  const OpenLibrary library = open_loaded_like("libroctx64.so");
  if (!library || older::push != nullptr) return;
  Replacements replacements;
  const auto replace = [&]<class Function>(const char* name, Function*& theirs, Function* ours) {
    if (find_function(library.get(), name, theirs))
      replacements[name] = reinterpret_cast<void*>(ours);
  };
  replace("roctxRangePushA", older::push, older::on_push);
  replace("roctxRangePop", older::pop, older::on_pop);
  replace("roctxRangeStartA", older::start, older::on_start);
  replace("roctxRangeStop", older::stop, older::on_stop);
  redirect_calls(library.get(), replacements);
}

}  // namespace otel_gpu::rocm::roctx
