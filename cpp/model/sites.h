#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/api.h"
#include "model/parent.h"

namespace otel_gpu {

// Where in a model an operation was launched. Any part may be empty.
struct Site {
  std::string operation{};  // The framework's: "aten::addmm".
  std::string node{};       // Of the backward pass: "AddmmBackward0".
  std::string module{};
  std::string file{};
  std::string function{};
  std::uint32_t line = 0;
  std::string description{};  // All of that in a line. intern_site() fills it in.
};

// It takes a lock, so callers cache the answer.
OTEL_GPU_API SiteId intern_site(Site site);
// For those callers. False once the site has made way for newer ones.
OTEL_GPU_API bool keep_site(SiteId site) noexcept;
// Null for zero, and for a site that has made way.
OTEL_GPU_API std::shared_ptr<const Site> site_of(SiteId site);

// Sets the site of this thread's launches from now on, and returns the last one.
OTEL_GPU_API SiteId exchange_site(SiteId site) noexcept;
SiteId current_site() noexcept;

}  // namespace otel_gpu
