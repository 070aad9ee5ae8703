#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace otel_gpu::recording {

struct ProtoField {
  std::uint64_t id = 0;
  std::uint64_t number = 0;    // A varint, or the bits of a fixed-size value.
  std::string_view bytes{};    // A string or a nested message.
  std::string_view encoded{};  // All of it, with its tag.
};

// Walks protobuf's wire format, with no schema. Throws std::invalid_argument on anything else.
class ProtoReader {
 public:
  template <class Visit>
  static void each(std::string_view message, Visit visit) {
    for (ProtoReader reader(message); !reader.rest_.empty();) visit(reader.next());
  }

  template <class Visit>
  static void each(std::string_view message, unsigned id, Visit visit) {
    each(message, [&](const ProtoField& field) {
      if (field.id == id) visit(field.bytes);
    });
  }

  // The last one, or nothing.
  static std::string_view find(std::string_view message, unsigned id) {
    std::string_view found;
    each(message, id, [&](std::string_view bytes) { found = bytes; });
    return found;
  }

  static std::vector<std::uint64_t> packed_varints(std::string_view bytes) {
    std::vector<std::uint64_t> numbers;
    for (ProtoReader reader(bytes); !reader.rest_.empty();) numbers.push_back(reader.varint());
    return numbers;
  }

 private:
  static constexpr unsigned kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5;

  explicit ProtoReader(std::string_view message) : rest_(message) {}

  ProtoField next() {
    const std::string_view from = rest_;
    ProtoField field = decode();
    field.encoded = {from.data(), from.size() - rest_.size()};
    return field;
  }

  ProtoField decode() {
    const std::uint64_t tag = varint();
    const std::uint64_t id = tag >> 3U;
    switch (tag & 7U) {
      case kVarint:
        return {.id = id, .number = varint()};
      case kFixed64:
        return {.id = id, .number = fixed(8)};
      case kFixed32:
        return {.id = id, .number = fixed(4)};
      case kDelimited:
        return {.id = id, .bytes = take(varint())};
      default:
        throw std::invalid_argument("a field is of no known type");
    }
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1).front());
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    throw std::invalid_argument("a number has no end");
  }

  std::uint64_t fixed(std::size_t size) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw std::invalid_argument("a field is longer than its message");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace otel_gpu::recording
