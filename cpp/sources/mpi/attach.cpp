// We define no MPI_* symbol: calls to the library's own are redirected. So code that probes for
// MPI, or for one of its functions, finds just what it would without us.

#include "sources/mpi/attach.h"

#include <dlfcn.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/imports.h"
#include "base/log.h"
#include "capture/attach.h"
#include "sources/mpi/hooks.h"

namespace otel_gpu::mpi {
namespace {

constexpr const char* kVersionFunction = "PMPI_Get_library_version";

// A forked child inherits the redirected calls. The source comes later, with the first
// communicator.
constinit AttachOnce redirection({.vendor = MpiSource::kName,
                                  .headline = MpiSource::kHeadline,
                                  .others_wait = false,
                                  .again_in_child = false});

OpenLibrary find_library() {
  for (const std::string& path : loaded_paths()) {
    if (path.find("/libmpi") == std::string::npos) continue;
    const OpenLibrary object = open_loaded(path);
    if (void* function = object ? dlsym(object.get(), kVersionFunction) : nullptr)
      return open_loaded(file_of(function));
  }
  return nullptr;
}

// Redirecting would take another PMPI tool's calls away from it.
void refuse_if_wrapped(void* library, const Replacements& replacements) {
  for (const std::string& path : loaded_paths()) {
    const OpenLibrary object = open_loaded(path);
    if (!object || (!path.empty() && dlsym(object.get(), kVersionFunction) == nullptr)) continue;
    for (const auto& [name, ours] : replacements) {
      void* function = dlsym(object.get(), name.c_str());
      if (function != nullptr && function != dlsym(library, name.c_str()))
        throw std::runtime_error(std::string(file_of(function)) + " already wraps " + name);
    }
  }
}

template <class Abi>
void hook(void* handle, std::uint64_t job, bool unused) {
  Library<Abi>& mpi = library<Abi>;
  mpi.bind(handle);
  const Hooks<Abi> hooks(handle);
  refuse_if_wrapped(handle, hooks.replacements());
  Lineage<Abi>::start(job, unused || !mpi.is(mpi.initialized));
  if (!redirect_calls(handle, hooks.replacements()))
    warn("some MPI calls are not traced: they could not be redirected");
}

bool has_standard_abi(void* library) {
  auto* get_version = reinterpret_cast<AbiGetVersion*>(dlsym(library, "PMPI_Abi_get_version"));
  int major = 0;
  int minor = 0;
  return get_version != nullptr && get_version(&major, &minor) == kSuccess && major > 0;
}

void recognise_and_hook(void* library, std::uint64_t job, bool unused) {
  if (has_standard_abi(library)) throw std::runtime_error("the MPI 5 ABI is not supported");
  std::array<char, kMaxVersionLength + 1> text{};
  int length = 0;
  reinterpret_cast<GetLibraryVersion*>(dlsym(library, kVersionFunction))(text.data(), &length);
  const std::string_view version = text.data();
  if (version.starts_with("MPICH")) {
    hook<Mpich>(library, job, unused);
  } else if (version.starts_with("Open MPI")) {
    hook<OpenMpi>(library, job, unused);
  } else {
    throw std::runtime_error(std::string(version.substr(0, version.find('\n'))) +
                             " is neither MPICH nor Open MPI");
  }
}

}  // namespace

void attach(std::uint64_t job, bool unused) noexcept {
  if (redirection.attempted()) return;
  OpenLibrary library;
  redirection.succeeds([&] { library = find_library(); });
  // It stays open: we keep pointers into it.
  if (library) redirection.once([&] { recognise_and_hook(library.release(), job, unused); });
}

void prepare_without_python() noexcept {
  attach(environment_integer<std::uint64_t>("OTEL_GPU_RUN_MPI_WORLD").value_or(1), false);
}

}  // namespace otel_gpu::mpi
