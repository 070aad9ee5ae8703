#include "model/span_names.h"

#include <string>

#include "base/numbered.h"
#include "base/text.h"
#include "model/event.h"

namespace otel_gpu {
namespace {

constexpr std::size_t kMaxBytes = 128;

using SpanNames = Numbered<SpanName, 1 << 14, 1 << 13, kSpanNameBits>;

}  // namespace

SpanNameId intern_span_name(SpanNameId parent, std::string_view name) {
  const std::shared_ptr<const SpanName> around = SpanNames::find(parent);
  const std::string_view root = around        ? std::string_view(around->root)
                                : parent != 0 ? kOther
                                              : name;
  return SpanNames::intern({root, name}, [&] {
    return SpanName{.name = exportable(name, kMaxBytes), .root = exportable(root, kMaxBytes)};
  });
}

bool keep_span_name(SpanNameId id) noexcept { return SpanNames::keep(id); }

SpanName span_name_of(SpanNameId id) {
  const std::shared_ptr<const SpanName> found = SpanNames::find(id);
  return found ? *found : SpanName{.name = std::string(kOther), .root = std::string(kOther)};
}

}  // namespace otel_gpu
