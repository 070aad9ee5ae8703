#include "sources/xpu/counters/kernel_addresses.h"

#include <iterator>
#include <map>
#include <mutex>

#include "model/kernel_name.h"
#include "model/options.h"
#include "sources/xpu/counters/abi.h"
#include "sources/xpu/hooks.h"

namespace otel_gpu::xpu {
namespace {

struct Code {
  std::uint64_t end;
  std::string kernel;
};

struct Known {
  zet::GetKernelAddress* get_address = nullptr;
  zet::GetKernelBinary* get_binary = nullptr;
  std::mutex mutex;
  std::map<std::uint64_t, Code> code;  // By its start. New code replaces what it overlaps.
};

Known& known() {
  static auto* known = new Known;
  return *known;
}

// SYCL names a kernel after a type. PTI's records have just that type, and ours must match them.
std::string as_pti_names_it(const char* symbol) {
  constexpr std::string_view kPrefix = "typeinfo name for ";
  const std::string name = demangle(symbol);
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

void on_created(zet::CreateKernelCall* call, ze::Result result, void* /*notes*/,
                void** /*data*/) noexcept try {
  std::uint64_t address = 0;
  std::size_t size = 0;
  const Known& functions = known();
  if (result != ze::kSuccess || functions.get_address == nullptr ||
      functions.get_binary == nullptr ||
      functions.get_address(**call->kernel, &address) != ze::kSuccess ||
      functions.get_binary(**call->kernel, &size, nullptr) != ze::kSuccess) {
    return;
  }
  const std::uint64_t start = static_cast<std::uint32_t>(address);
  const std::scoped_lock lock(known().mutex);
  auto& code = known().code;
  auto first = code.lower_bound(start);
  if (first != code.begin() && std::prev(first)->second.end > start) --first;
  code.erase(first, code.lower_bound(start + size));
  code[start] = {start + size, as_pti_names_it((*call->description)->name)};
} catch (const std::exception&) {
  return;  // Out of memory, which leaves this kernel's samples without a name.
}

}  // namespace

void hook_kernel_addresses(const Hooks& hooks, const LevelZero& level_zero) {
  zet::GetExtension* get_extension = nullptr;
  if (!options().stalls ||
      !find_function(level_zero.handle, "zeKernelGetBinaryExp", known().get_binary) ||
      !find_function(level_zero.handle, "zeDriverGetExtensionFunctionAddress", get_extension)) {
    return;
  }
  for (ze::Handle driver : level_zero.drivers()) {
    void* function = nullptr;
    if (level_zero.gpus(driver).empty() ||
        get_extension(driver, "zexKernelGetBaseAddress", &function) != ze::kSuccess) {
      continue;
    }
    known().get_address = reinterpret_cast<zet::GetKernelAddress*>(function);
    return hooks.after<zet::CreateKernelCall>("KernelCreate", on_created);
  }
}

std::string kernel_at(std::uint32_t address) {
  const std::scoped_lock lock(known().mutex);
  const auto next = known().code.upper_bound(address);
  if (next == known().code.begin() || std::prev(next)->second.end <= address) return {};
  return std::prev(next)->second.kernel;
}

}  // namespace otel_gpu::xpu
