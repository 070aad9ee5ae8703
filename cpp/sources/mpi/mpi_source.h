#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "sources/common/host_collectives.h"
#include "sources/mpi/abi.h"
#include "sources/mpi/communicators.h"

namespace otel_gpu::mpi {

struct Payload {
  std::uint64_t bytes = 0;
  std::string_view data_type{};
};

// Times blocking collectives on the thread that calls them.
class MpiSource final : public HostCollectives<MpiSource> {
 public:
  static constexpr std::string_view kName = "MPI";
  static constexpr std::string_view kHeadline = "MPI is not traced";

  explicit MpiSource(Tracer& tracer) : HostCollectives(tracer, collective_library::kMpi) {}

  template <class Forward>
  int trace(Communicators::Entry& entry, CollectiveKind kind, std::uint64_t sequence,
            const Payload& payload, Forward forward) {
    const Communicator& on = entry.communicator;
    Call call{
        .launch = note_launch(),
        .bytes = payload.bytes,
        .kind = kind,
        .collective = Collective{.communicator = on.id,
                                 .sequence = on.in_step ? std::optional(sequence) : std::nullopt,
                                 .sequence_of = kind,
                                 .rank = static_cast<std::uint32_t>(on.rank),
                                 .ranks = static_cast<std::uint32_t>(on.size),
                                 .data_type = payload.data_type}};
    const Busy busy(entry.busy_since, call.launch.time);
    const int status = forward();
    call.end = now();
    if (status != kSuccess) {
      losses_.add(Loss::unfinished);
    } else {
      note(call);
    }
    return status;
  }

  Nanos poll(EventSink& sink) override;
  void abandon(EventSink& sink) override;

 private:
  // Marks a call as in progress, until it is queued or an error handler throws.
  class Busy {
   public:
    Busy(std::atomic<Nanos>& since, Nanos time) : since_(since) {
      since_.store(time, std::memory_order_release);
    }
    ~Busy() { since_.store(0, std::memory_order_release); }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;

   private:
    std::atomic<Nanos>& since_;
  };
};

}  // namespace otel_gpu::mpi
