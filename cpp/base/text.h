#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace otel_gpu {

// Valid UTF-8 of at most `limit` bytes, since one bad string makes a receiver refuse the whole
// request. A cut text ends in a hash of the whole, so that distinct texts stay distinct.
std::string exportable(std::string_view text, std::size_t limit);

// Sixteen bytes as 8-4-4-4-12 hexadecimal digits.
std::string format_uuid(const void* bytes);

}  // namespace otel_gpu
