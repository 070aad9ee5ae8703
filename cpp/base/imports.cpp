#include "base/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace otel_gpu {
namespace {

template <class Type>
Type* at(std::uintptr_t address) {
  return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::uintptr_t page_of(std::uintptr_t address) {
  return address - address % static_cast<std::uintptr_t>(getpagesize());
}

bool fills_import_table(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
#ifdef __aarch64__
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#endif
}

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info)
      : base_(info.dlpi_addr),
        path_(info.dlpi_name),
        segments_(info.dlpi_phdr, info.dlpi_phdr + info.dlpi_phnum) {}

  [[nodiscard]] const std::string& path() const { return path_; }

  // The names under which it needs other libraries.
  [[nodiscard]] std::vector<std::string> needs() const {
    std::vector<std::string> names;
    for (const Elf64_Dyn* entry = dynamic(); entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED)
        names.emplace_back(table<const char>(DT_STRTAB) + entry->d_un.d_val);
    }
    return names;
  }

  // Changes what the loader will find from now on.
  [[nodiscard]] bool replace_exports(void* handle, const Replacements& replacements) const {
    bool replaced = true;
    for (const auto& [name, replacement] : replacements) {
      void* function = dlsym(handle, name.c_str());
      if (function == nullptr) continue;
      if (path_ != file_of(function)) return false;
      // By name, since aliases such as MPI_Bcast and PMPI_Bcast share an address.
      auto* symbol = table<Elf64_Sym>(DT_SYMTAB);
      while (name != table<const char>(DT_STRTAB) + symbol->st_name) ++symbol;
      replaced &=
          overwrite(symbol->st_value, reinterpret_cast<std::uintptr_t>(replacement) - base_);
    }
    return replaced;
  }

  // Changes what the loader has found already.
  [[nodiscard]] bool replace_imports(const Replacements& replacements) const {
    bool replaced = true;
    const auto* names = table<const char>(DT_STRTAB);
    const auto* symbols = table<const Elf64_Sym>(DT_SYMTAB);
    for (const auto& [start, size] :
         {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation :
           std::span(table<const Elf64_Rela>(start), value(size) / sizeof(Elf64_Rela))) {
        if (!fills_import_table(relocation)) continue;
        const auto found =
            replacements.find(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name);
        if (found == replacements.end()) continue;
        replaced &= overwrite(*at<std::uintptr_t>(base_ + relocation.r_offset),
                              reinterpret_cast<std::uintptr_t>(found->second));
      }
    }
    return replaced;
  }

 private:
  [[nodiscard]] const Elf64_Dyn* dynamic() const {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_DYNAMIC) return at<const Elf64_Dyn>(base_ + segment.p_vaddr);
    }
    return nullptr;
  }

  [[nodiscard]] std::uintptr_t value(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = dynamic(); entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  template <class Type>
  [[nodiscard]] Type* table(Elf64_Sxword tag) const {
    const std::uintptr_t address =
        value(tag);  // The loader relocates these only where it can write.
    return at<Type>(address < base_ ? base_ + address : address);
  }

  [[nodiscard]] int protection_of(std::uintptr_t address) const {
    int protection = PROT_READ;
    for (const Elf64_Phdr& segment : segments_) {
      const std::uintptr_t start = base_ + segment.p_vaddr;
      const std::uintptr_t end = start + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && address >= page_of(start) && address < page_of(end))
        return PROT_READ;
      if (segment.p_type != PT_LOAD || address < start || address >= end) continue;
      if ((segment.p_flags & PF_W) != 0) protection |= PROT_WRITE;
      if ((segment.p_flags & PF_X) != 0) protection |= PROT_EXEC;
    }
    return protection;
  }

  bool overwrite(std::uintptr_t& word, std::uintptr_t value) const {
    const auto address = reinterpret_cast<std::uintptr_t>(&word);
    const int protection = protection_of(address);
    if (mprotect(at<void>(page_of(address)), 1, protection | PROT_WRITE) != 0) return false;
    std::atomic_ref(word).store(value);
    mprotect(at<void>(page_of(address)), 1, protection);
    return true;
  }

  std::uintptr_t base_;
  std::string path_;
  std::vector<Elf64_Phdr> segments_;
};

// No library may be opened while the loader is walking its list, so this copies it.
std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->emplace_back(*info);
        return 0;
      },
      &objects);
  return objects;
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::vector<std::string> loaded_paths() {
  std::vector<std::string> paths;
  for (const LoadedObject& object : loaded_objects()) paths.push_back(object.path());
  return paths;
}

OpenLibrary open_loaded(const std::string& path) {
  return OpenLibrary(dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD));
}

OpenLibrary open_loaded_like(std::string_view start) {
  for (const std::string& path : loaded_paths()) {
    if (file_name(path).starts_with(start)) return open_loaded(path);
  }
  return nullptr;
}

const char* file_of(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

const char* path_of(void* library) {
  link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

bool redirect_calls(void* library, const Replacements& replacements) {
  const std::string_view path = path_of(library);
  const std::string_view file = file_name(path);
  const std::string_view stem = file.substr(0, file.find('.'));

  bool redirected = false;
  for (const LoadedObject& object : loaded_objects()) {
    if (object.path() == path) redirected = object.replace_exports(library, replacements);
  }
  // Listed again, so that a library that was loading meanwhile is caught one way or the other.
  for (const LoadedObject& object : loaded_objects()) {
    const OpenLibrary held = open_loaded(object.path());
    if (!held) continue;
    for (const std::string& needed : object.needs()) {
      if (needed.starts_with(stem) && open_loaded(needed).get() == library)
        redirected &= object.replace_imports(replacements);
    }
  }
  return redirected;
}

bool redirect_calls_from(void* library, const Replacements& replacements) {
  for (const LoadedObject& object : loaded_objects()) {
    if (object.path() == path_of(library)) return object.replace_imports(replacements);
  }
  return false;
}

}  // namespace otel_gpu
