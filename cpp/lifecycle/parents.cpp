#include "lifecycle/parents.h"

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/environment.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/tracer.h"
#include "model/parent.h"

namespace otel_gpu::lifecycle {
namespace {

constexpr Parent kNone{};
std::atomic<const Parent*> process_parent{&kNone};
std::atomic<ParentReader> pythons_reader{nullptr};
std::atomic<bool> reading{false};
std::atomic<int> open_and_sampled{0};
constinit thread_local Parent thread_parent;

Parent read_parent(Purpose purpose) noexcept {
  if (thread_parent.known()) return thread_parent;
  const ParentReader python = pythons_reader.load(std::memory_order_relaxed);
  return python != nullptr ? python(purpose) : *process_parent.load(std::memory_order_acquire);
}

void go_first() noexcept {
  if (const ParentReader last = set_parent_reader(read_parent); last != read_parent)
    pythons_reader = last;
}

void start_reading() noexcept {
  if (!reading.load(std::memory_order_relaxed) && !reading.exchange(true)) go_first();
}

// 00-<trace>-<span>-<flags>. A later version may append fields.
std::optional<Parent> parse(std::string_view text) {
  constexpr std::size_t kLength = 55;
  if (text.size() < kLength || text.starts_with("ff")) return std::nullopt;
  if (text.size() > kLength && (text.starts_with("00") || text[kLength] != '-'))
    return std::nullopt;
  for (std::size_t at = 0; at < kLength; ++at) {
    const std::string_view allowed = at == 2 || at == 35 || at == 52 ? "-" : "0123456789abcdef";
    if (allowed.find(text[at]) == std::string_view::npos) return std::nullopt;
  }
  const auto field = [&](std::size_t at, std::size_t digits) {
    return parse_integer<std::uint64_t>(text.substr(at, digits), 16).value_or(0);
  };
  const Parent parent{.trace = {.high = field(3, 16), .low = field(19, 16)},
                      .span = field(36, 16),
                      .sampled = (field(53, 2) & 1U) != 0,
                      .shared = true};
  return parent.known() && parent.trace != TraceId{} ? std::optional(parent) : std::nullopt;
}

}  // namespace

void inherit_process_parent() {
  start_reading();
  const std::string_view text = trimmed(environment("TRACEPARENT"));
  if (const std::optional<Parent> parent = parse(text)) {
    process_parent = new Parent(*parent);  // Never freed: launches read it.
  } else if (!text.empty()) {
    warn("TRACEPARENT='" + exportable(text, 200) +
         "' is ignored: it must be 00-<32 hex digits>-<16 hex digits>-<2 hex digits>, in lower "
         "case");
  }
}

void go_before_python() noexcept {
  if (reading) go_first();
}

bool set_thread_parent(std::string_view traceparent) noexcept {
  start_reading();
  traceparent = trimmed(traceparent);
  const std::optional<Parent> next = parse(traceparent);
  const Parent last = std::exchange(thread_parent, next.value_or(kNone));
  open_and_sampled += static_cast<int>(thread_parent.sampled) - static_cast<int>(last.sampled);
  if (last.known() && last != thread_parent) Tracer::instance().span_ended(last.span);
  return next || traceparent.empty();
}

bool sampled_parent_is_open() noexcept {
  return open_and_sampled > 0 || process_parent.load()->sampled;
}

}  // namespace otel_gpu::lifecycle
