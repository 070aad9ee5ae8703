#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/api.h"
#include "recording/carry_over.h"
#include "recording/losses.h"
#include "recording/parts.h"
#include "recording/requests.h"

namespace otel_gpu::recording {

// Of the limit of a process with no Python, `otel-gpu run` takes one part in this many, for the
// telemetry that it records for it.
inline constexpr std::uint64_t kTelemetryIsOneIn = 16;

// One process's files in a recording, each made when it gets its first message. A file holds OTLP
// requests, each after its length, as the Collector's file exporter writes them.
//
// At the limit the oldest files go. On a nearly full disk spans stop, and only totals are kept.
class OTEL_GPU_API Writer : public std::enable_shared_from_this<Writer> {
 public:
  struct Files {
    std::string folder;
    std::string stem;
    std::string fix;          // Ends the warning, if they cannot be written.
    std::uint64_t limit = 0;  // On the bytes of all of them. Zero lifts it.
    // A recording that is only a way to the endpoint comes in parts of at most this size, so that
    // `otel-gpu run` can remove those that it has sent. Its folder is not made again once it is
    // gone.
    std::size_t part_bytes = 0;
  };

  explicit Writer(Files files);

  // Tells this process's files from all others'.
  static std::string own_stem();

  // Any thread. It waits for the disk.
  bool write(Signal signal, std::string_view request);
  [[nodiscard]] bool failed() const { return failed_; }
  RecordingLosses& losses() { return losses_; }
  [[nodiscard]] const RecordingLosses& losses() const { return losses_; }

 private:
  // These return errno, or zero.
  int write_spans(std::string_view request);
  int append_spans(std::string_view request);
  int write_metrics(std::string_view request, std::uint64_t points);
  int append_metrics(std::string_view bytes, std::uint64_t points, bool to_next_part);

  [[nodiscard]] bool metrics_need_next_part(std::uint64_t bytes, bool disk_is_low) const;
  void stay_within_limit(std::uint64_t bytes_to_come);
  bool give_back(std::uint64_t bytes);
  void record_losses();
  void name_unwritten_losses(const RecordingLosses::ByReason& counts);

  const Files files_;
  const std::uint64_t limit_;
  const std::uint64_t part_bytes_;
  std::atomic<bool> failed_{false};
  RecordingLosses losses_;

  std::mutex mutex_;
  Parts parts_;
  CarryOver carry_over_;
  std::uint64_t carried_bytes_ = 0;  // At the start of the newest part of the metrics.
  bool metrics_are_behind_ = false;  // Their last write failed.
  bool part_began_on_low_disk_ = false;
  std::uint64_t given_back_ = 0;  // What totals may take of a disk that has no room.
  std::string resource_;
  RecordingLosses::ByReason recorded_losses_;
  std::string losses_file_;
};

}  // namespace otel_gpu::recording
