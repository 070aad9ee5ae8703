#include "sources/rocm/kernels.h"

#include <deque>
#include <mutex>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>

namespace otel_gpu::rocm {
namespace {

struct Symbol {
  std::string name;
  std::uint32_t registers = 0;
};

struct Symbols {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, Symbol> by_id;
  std::deque<std::pair<Nanos, std::uint64_t>> unloaded;
};

Symbols& symbols() {
  static auto* symbols = new Symbols;  // The SDK unloads code while the process exits.
  return *symbols;
}

void on_symbol(const Callback& callback) noexcept {
  const auto& symbol = callback.as<KernelSymbol>();
  try {
    const std::scoped_lock lock(symbols().mutex);
    if (callback.phase == Phase::exit) {
      symbols().unloaded.emplace_back(now(), symbol.kernel);
      return;
    }
    std::string_view name = symbol.name != nullptr ? symbol.name : "";
    if (name.ends_with(".kd")) name.remove_suffix(3);  // It is the kernel descriptor's symbol.
    symbols().by_id[symbol.kernel] = {
        .name = std::string(name),
        .registers = symbol.vector_registers + symbol.accumulation_registers};
  } catch (const std::bad_alloc&) {
    return;  // The kernel is counted without a name.
  }
}

// RCCL's kernels that are not named as NCCL's are.
bool is_rccls(std::string_view name) {
  return name.starts_with("rcclGeneric") || name.starts_with("rccl_main_kernel") ||
         name.starts_with("mscclKernel");
}

}  // namespace

void watch_kernel_symbols(const Sdk& sdk, Handle context) {
  sdk.subscribe(context, Domain::code_object, std::array{kKernelSymbol}, on_symbol);
}

Kernel Kernels::describe(std::uint64_t id, Names& names) {
  std::unique_lock lock(symbols().mutex);
  const auto found = symbols().by_id.find(id);
  const Symbol symbol = found != symbols().by_id.end() ? found->second : Symbol{};
  lock.unlock();
  const Name* name = names.kernel(symbol.name.c_str());
  if (name->label->type == OperationType::collective || is_rccls(name->label->text))
    name = names.collective(name->label->collective, collective_library::kRccl, true);
  return {.name = name,
          .registers = symbol.registers,
          .copies_or_fills = symbol.name.starts_with("__amd_rocclr_copyBuffer") ||
                             symbol.name.starts_with("__amd_rocclr_fillBuffer")};
}

void Kernels::forget_unloaded(Nanos reported_until, const Names& names) {
  const std::scoped_lock lock(symbols().mutex);
  auto& unloaded = symbols().unloaded;
  for (; !unloaded.empty() && unloaded.front().first < reported_until; unloaded.pop_front()) {
    symbols().by_id.erase(unloaded.front().second);
    known_.valid_for(names).take(unloaded.front().second);
  }
}

}  // namespace otel_gpu::rocm
