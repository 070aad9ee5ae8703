#pragma once

#include <dlfcn.h>

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/api.h"

namespace otel_gpu {

using Replacements = std::map<std::string, void*, std::less<>>;

// Checks a replacement against the signature that it must have.
template <class Function>
void* with_signature(Function* replacement) {
  return reinterpret_cast<void*>(replacement);
}

struct CloseLibrary {
  void operator()(void* library) const { dlclose(library); }
};
using OpenLibrary = std::unique_ptr<void, CloseLibrary>;

// Of every library in the process. The program's own is empty.
std::vector<std::string> loaded_paths();

// Waits until it is fully loaded. Null if it is not in the process.
OTEL_GPU_API OpenLibrary open_loaded(const std::string& path);

// The first library in the process whose file's name starts so, or null.
OpenLibrary open_loaded_like(std::string_view start);

// The file behind a dlopen handle.
const char* path_of(void* library);

// The file that holds an address, or an empty text.
OTEL_GPU_API const char* file_of(const void* address);

// Whether the library has the function.
template <class Function>
bool find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

// Throws if it has not.
template <class Function>
void require_function(void* library, const char* name, Function*& function) {
  if (!find_function(library, name, function))
    throw std::runtime_error(std::string(path_of(library)) + " lacks " + name);
}

// Sends other code's calls to some of a library's functions to ours, however it finds them: by
// linking or by dlsym, before now or later. Pointers that were taken earlier keep working, and
// nothing is added to the process's global symbols. `library` is a dlopen handle.
bool redirect_calls(void* library, const Replacements& replacements);

// Sends the calls that one library makes to others' functions to ours.
OTEL_GPU_API bool redirect_calls_from(void* library, const Replacements& replacements);

}  // namespace otel_gpu
