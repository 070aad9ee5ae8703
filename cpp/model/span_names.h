#pragma once

#include <string>
#include <string_view>

#include "base/api.h"
#include "model/parent.h"

namespace otel_gpu {

// Numbers a span's name together with that of its first ancestor in this process, so that time can
// be counted by both even where no span is exported. `parent` is zero for such a root.
OTEL_GPU_API SpanNameId intern_span_name(SpanNameId parent, std::string_view name);

// For those who cache a number. False once its name has made way for newer ones.
OTEL_GPU_API bool keep_span_name(SpanNameId id) noexcept;

struct SpanName {
  std::string name;
  std::string root;
};

// Both are "other" for a name that has made way.
SpanName span_name_of(SpanNameId id);

}  // namespace otel_gpu
