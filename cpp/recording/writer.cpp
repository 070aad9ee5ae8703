#include "recording/writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <system_error>
#include <utility>

#include "base/clock.h"
#include "base/environment.h"
#include "base/log.h"
#include "otlp/proto_writer.h"
#include "recording/disk.h"

namespace otel_gpu::recording {
namespace {

using disk::Room;

constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max() / 2;
constexpr std::uint64_t kPartsInLimit = 16;  // So a full recording holds 15/16 of it, or more.
constexpr std::uint64_t kSumsAreOneIn = 4, kMostBytesOfSums = 16ULL << 20U;
constexpr std::uint64_t kPartBytesOnLowDisk = 16ULL << 10U;
constexpr int kDiskIsLow = -1;  // In place of errno.

std::string framed(std::string_view request) {
  std::string message;
  otlp::ProtoWriter(message).raw(__builtin_bswap32(static_cast<std::uint32_t>(request.size())));
  message += request;
  return message;
}

std::string describe(int error) {
  return error == kDiskIsLow ? "its disk is nearly full" : std::generic_category().message(error);
}

}  // namespace

Writer::Writer(Files files)
    : files_(std::move(files)),
      limit_(files_.limit != 0 ? files_.limit : kNoLimit),
      part_bytes_(std::min<std::uint64_t>(limit_ / kPartsInLimit,
                                          files_.part_bytes != 0 ? files_.part_bytes : kNoLimit)),
      parts_(files_.folder + "/" + files_.stem, losses_),
      carry_over_(std::min(limit_ / kSumsAreOneIn, kMostBytesOfSums)) {}

std::string Writer::own_stem() {
  // The time tells apart the runs of a container, whose process ids repeat.
  std::string stem = host_name() + "-" + std::to_string(getpid()) + "-" +
                     std::to_string(wall_now() / kMillisecond);
  if (const std::string_view run = environment("OTEL_GPU_RUN_ID"); !run.empty())
    stem.append("-").append(run);
  return stem;
}

bool Writer::write(Signal signal, std::string_view request) {
  const std::scoped_lock lock(mutex_);
  // Once counts are written their resource stays, or they would be new series.
  if (recorded_losses_.empty() && !request.empty()) {
    resource_ =
        ProtoReader::find(ProtoReader::find(request, envelope::kOfResource), envelope::kResource);
  }
  const bool is_spool = files_.part_bytes != 0;
  const int folder_error = is_spool ? 0 : disk::make_folder(files_.folder);
  if (is_spool) parts_.forget_missing();

  int error = 0;
  if (signal == Signal::traces) {
    error = write_spans(request);
  } else {
    const std::uint64_t points = count_items(signal, request).all;
    error = write_metrics(request, points);
    if (error != 0) losses_.add(RecordingLoss::points_unwritten, points);
  }
  record_losses();
  if (error == 0) return true;

  failed_ = true;
  static std::atomic<bool> warned{false};
  if (!warned.exchange(true)) {
    warn("cannot record in " + files_.folder + " (" +
         describe(folder_error != 0 ? folder_error : error) + "); " + files_.fix);
  }
  return false;
}

int Writer::write_spans(std::string_view request) {
  if (request.empty()) return 0;  // A length of zero would end the file.
  int error = disk::room_after(files_.folder, request.size()) == Room::plenty ? 0 : kDiskIsLow;
  const auto write_piece = [&](std::string_view piece) {
    if (error == 0) error = append_spans(piece);
    if (error == 0) return;
    const ItemCount spans = count_items(Signal::traces, piece);
    losses_.add(RecordingLoss::export_failed, spans.of_the_tracer);
    losses_.add(RecordingLoss::spans_unwritten, spans.all - spans.of_the_tracer);
  };
  // Under a small limit, one request could push out everything else.
  if (const std::uint64_t largest = limit_ / kPartsInLimit; request.size() > largest) {
    std::ranges::for_each(split_spans(request, largest), write_piece);
  } else {
    write_piece(request);
  }
  return error;
}

int Writer::append_spans(std::string_view request) {
  const std::string message = framed(request);
  const std::uint64_t spans = count_items(Signal::traces, request).all;
  if (parts_.newest(Signal::metrics).bytes + message.size() > limit_) {
    losses_.add(RecordingLoss::spans_removed, spans);
    return 0;
  }
  stay_within_limit(message.size());
  const bool is_full = parts_.newest(Signal::traces).bytes + message.size() > part_bytes_;
  return parts_.append(Signal::traces, message, spans, is_full);
}

int Writer::write_metrics(std::string_view request, std::uint64_t points) {
  const bool disk_is_low = disk::room_after(files_.folder, request.size()) != Room::plenty;
  const std::string message = framed(request);
  const bool to_next_part = metrics_need_next_part(message.size(), disk_is_low);
  const std::string carried = to_next_part ? framed(carry_over_.encode()) : "";
  carry_over_.add(request);

  const int error = append_metrics(carried + message, points, to_next_part);
  metrics_are_behind_ = error != 0;
  if (error != 0 || !to_next_part) return error;
  carried_bytes_ = carried.size();
  // So that the totals take no more of such a disk as the run goes on.
  if (std::exchange(part_began_on_low_disk_, disk_is_low) && disk_is_low)
    given_back_ += parts_.remove_previous(Signal::metrics);
  stay_within_limit(0);  // Only now can the part before this one go.
  return 0;
}

bool Writer::metrics_need_next_part(std::uint64_t bytes, bool disk_is_low) const {
  if (metrics_are_behind_) return true;
  const Parts::Part& part = parts_.newest(Signal::metrics);
  if (part.bytes == 0) return false;
  // What is carried over takes at most half of a part, however much it is.
  const std::uint64_t room = std::max(
      carried_bytes_, disk_is_low ? std::min(part_bytes_, kPartBytesOnLowDisk) : part_bytes_);
  return part.bytes - carried_bytes_ + bytes > room || part.bytes + bytes > disk::largest_file() ||
         !disk::exists(parts_.path(part));
}

// On a disk that someone else has filled, the totals get their room from our own oldest files.
int Writer::append_metrics(std::string_view bytes, std::uint64_t points, bool to_next_part) {
  stay_within_limit(bytes.size());
  if (disk::room_after(files_.folder, bytes.size()) != Room::none) {
    given_back_ = 0;
  } else if (!give_back(bytes.size())) {
    return kDiskIsLow;
  }
  const int error = parts_.append(Signal::metrics, bytes, points, to_next_part);
  if (error != ENOSPC && error != EDQUOT) return error;
  given_back_ = 0;  // Another has taken it, or a quota hides how little there is.
  return give_back(bytes.size()) ? parts_.append(Signal::metrics, bytes, points, to_next_part)
                                 : error;
}

void Writer::stay_within_limit(std::uint64_t bytes_to_come) {
  while (parts_.bytes() + bytes_to_come > limit_ && parts_.remove_oldest() != 0) {
  }
}

// Returns whether it could free so much. It removes nothing in vain.
bool Writer::give_back(std::uint64_t bytes) {
  if (given_back_ + parts_.bytes() - parts_.newest(Signal::metrics).bytes < bytes) return false;
  while (given_back_ < bytes) given_back_ += parts_.remove_oldest();
  given_back_ -= bytes;
  return true;
}

// At once, since this write may be the process's last. Making room for the counts can add to them.
void Writer::record_losses() {
  constexpr int kTries = 3;
  RecordingLosses::ByReason counts = losses_.by_reason();
  for (int i = 0; i < kTries && counts != recorded_losses_ && !metrics_are_behind_; ++i) {
    recorded_losses_ = counts;
    write_metrics(losses_.encode(counts, resource_), 0);
    counts = losses_.by_reason();
  }
  if (metrics_are_behind_) return name_unwritten_losses(counts);
  if (!losses_file_.empty()) unlink(std::exchange(losses_file_, "").c_str());
}

// A disk that takes no more bytes still takes an empty file, so the counts go into its name.
void Writer::name_unwritten_losses(const RecordingLosses::ByReason& counts) {
  std::string path = files_.folder + "/" + files_.stem + ".lost";
  for (const auto& [reason, count] : counts) path += "." + reason + "-" + std::to_string(count);
  if (std::rename(losses_file_.c_str(), path.c_str()) == 0 || disk::append(path, "") == 0)
    losses_file_ = path;
}

}  // namespace otel_gpu::recording
