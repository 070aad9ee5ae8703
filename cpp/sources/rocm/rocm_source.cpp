#include "sources/rocm/rocm_source.h"

#include <algorithm>

#include "sources/rocm/paging.h"

namespace otel_gpu::rocm {

RocmSource::RocmSource(Tool& tool, Tracer& tracer)
    : tool_(tool),
      tracer_(tracer),
      xnack_(xnack_enabled()),
      notes_(tracer.wakeup()),
      decoder_(tool.agents) {}

Ticket RocmSource::note_launch(const Launched& launched) noexcept {
  return notes_.push(launched) ? launched.ticket : kLaunchLost;
}

void RocmSource::note_end(Ticket ticket, const Note& note) noexcept {
  const bool launch_lost = ticket == kLaunchLost;
  if (notes_.push(note)) {
    if (launch_lost) losses().add(Loss::parent_lost);
    return;
  }
  losses().add(Loss::buffer_full);
  if (launch_lost) return;
  ++ends_lost_;
  ends_lost_at_ = now();
}

void RocmSource::note(const Note& note) noexcept {
  if (!notes_.push(note, kNotes / 4)) losses().add(Loss::buffer_full);
}

// What was launched while the context was started is delivered even after it stops.
void RocmSource::set_capturing(bool capturing) {
  if (capturing_.exchange(capturing) == capturing || tool_.finalized) return;
  (capturing ? tool_.sdk.start_context : tool_.sdk.stop_context)(tool_.capture_context);
}

Nanos RocmSource::poll(EventSink& sink) {
  const Nanos time = now();
  sink.set_status(feature::kUnifiedMemory,
                  tool_.paging_buffer ? feature_status::kOn : feature_status::kUnavailable);
  sink.set_status(feature::kXnack, xnack_ ? feature_status::kOn : feature_status::kOff);
  if (tool_.paging_buffer && !tool_.finalized) tool_.sdk.flush_buffer(*tool_.paging_buffer);
  decoder_.set_clock_offset(clock_offset_.measure([&] {
    std::uint64_t theirs = 0;
    tool_.sdk.get_timestamp(&theirs);
    return static_cast<Nanos>(theirs);
  }));
  notes_.drain([&](const Note& note) { decoder_.decode(note, sink); });
  const auto [reported_until, written_off] = decoder_.end_poll(time, ends_lost_at_, sink);
  count_written_off(written_off);
  return reported_until;
}

void RocmSource::abandon(EventSink& /*sink*/) { count_written_off(decoder_.write_off_all()); }

// Those whose end found the ring full are counted already.
void RocmSource::count_written_off(std::size_t count) {
  const std::uint64_t counted = std::min<std::uint64_t>(count, ends_lost_);
  ends_lost_ -= counted;
  losses().add(Loss::unfinished, count - counted);
}

}  // namespace otel_gpu::rocm
