#include "lifecycle/parents.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/environment.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/tracer.h"
#include "lifecycle/trace_state_header.h"
#include "model/parent.h"
#include "model/trace_states.h"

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

// 00-<trace>-<span>-<flags>. A later version may append fields.
std::optional<Traceparent> parse(std::string_view text) {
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
  const auto flags = static_cast<std::uint8_t>(field(53, 2));
  const Parent parent{.trace = {.high = field(3, 16), .low = field(19, 16)},
                      .span = field(36, 16),
                      .sampled = (flags & 1U) != 0,
                      .shared = true};
  if (!parent.known() || parent.trace == TraceId{}) return std::nullopt;
  return Traceparent{.parent = parent, .flags = flags};
}

void hold_process_state(const Parent& parent) {
  static auto* const held = new TraceStateHold;  // Never freed: work is reported during the exit.
  const std::string_view text = trimmed(environment("TRACESTATE"));
  std::optional<std::string> state = parse_trace_state(text);
  if (!state) warn("TRACESTATE is ignored: it must be up to 32 key=value pairs between commas");
  if (!state || state->empty()) return;
  *held = TraceStateHold(parent.link(), std::make_shared<const std::string>(std::move(*state)));
}

}  // namespace

void start_reading_parents() noexcept {
  if (!reading.load(std::memory_order_relaxed) && !reading.exchange(true)) go_first();
}

Traceparent read_process_parent() {
  const std::string_view text = trimmed(environment("TRACEPARENT"));
  const std::optional<Traceparent> parsed = parse(text);
  process_parent = parsed ? new Parent(parsed->parent) : &kNone;  // Never freed: launches read it.
  if (parsed) hold_process_state(parsed->parent);
  if (!parsed && !text.empty()) {
    warn("TRACEPARENT='" + exportable(text, 200) +
         "' is ignored: it must be 00-<32 hex digits>-<16 hex digits>-<2 hex digits>, in lower "
         "case");
  }
  return parsed.value_or(Traceparent{});
}

void go_before_python() noexcept {
  if (reading) go_first();
}

bool set_thread_parent(std::string_view traceparent) noexcept {
  start_reading_parents();
  traceparent = trimmed(traceparent);
  const std::optional<Traceparent> next = parse(traceparent);
  const Parent last = std::exchange(thread_parent, next ? next->parent : kNone);
  open_and_sampled += static_cast<int>(thread_parent.sampled) - static_cast<int>(last.sampled);
  if (last.known() && last != thread_parent) Tracer::instance().span_ended(last.span);
  return next || traceparent.empty();
}

bool sampled_parent_is_open() noexcept {
  return open_and_sampled > 0 || process_parent.load()->sampled;
}

}  // namespace otel_gpu::lifecycle
