#include "sources/cuda/device_launches.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>

namespace otel_gpu::cuda {
namespace {

std::string_view from(std::string_view bytes, std::uint64_t offset) {
  bytes.remove_prefix(std::min<std::uint64_t>(offset, bytes.size()));
  return bytes;
}

// All zero if it does not lie within the bytes.
template <class Struct>
Struct element(std::string_view bytes, std::size_t index) {
  Struct value{};
  bytes = from(bytes, index * sizeof value);
  if (bytes.size() >= sizeof value) bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

DeviceLaunches device_launches_in(std::string_view cubin) noexcept {
  DeviceLaunches found;
  if (!cubin.starts_with(ELFMAG)) return found;
  const auto header = element<Elf64_Ehdr>(cubin, 0);
  const std::string_view sections = from(cubin, header.e_shoff);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const auto table = element<Elf64_Shdr>(sections, index);
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::string_view symbols = from(cubin, table.sh_offset).substr(0, table.sh_size);
    const auto names = from(cubin, element<Elf64_Shdr>(sections, table.sh_link).sh_offset);
    for (std::size_t number = 0; number < symbols.size() / sizeof(Elf64_Sym); ++number) {
      const auto symbol = element<Elf64_Sym>(symbols, number);
      if (symbol.st_shndx != SHN_UNDEF) continue;
      std::string_view name = from(names, symbol.st_name);
      name = name.substr(0, name.find('\0'));
      found.graphs |= name == "cudaGraphLaunch";
      found.kernels |= name.find("LaunchDevice") != std::string_view::npos;
    }
  }
  return found;
}

}  // namespace otel_gpu::cuda
