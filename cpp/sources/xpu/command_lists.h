#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/losses.h"
#include "sources/xpu/notes.h"
#include "sources/xpu/pti_abi.h"

namespace otel_gpu::xpu {

// Command lists that are built once and submitted later, perhaps many times. Like a graph's, their
// operations belong to the submission. For the tracer thread only.
class CommandLists {
 public:
  struct Submission {
    Note note;
    std::int64_t awaited = 0;  // Records.
    bool unseen = false;  // A list was built before we came, and nothing of it is reported yet.
  };

  CommandLists(const pti::Version& version, Losses& losses)
      : reports_replays_(version >= kReportsReplays), losses_(losses) {}

  void add(const Note& note);

  // The note on an operation in some list, or null.
  [[nodiscard]] const Note* find(std::uint64_t operation) const;
  // Attributes a record to the call that submitted it at about `time`. Null if there was none.
  const Submission* claim(ze::Handle queue, Nanos time);

  // Forgets what is over. Returns when the oldest submission that is awaited was made, or `time`.
  Nanos settle(Nanos time);
  void abandon(Loss reason);

 private:
  // Before this, PTI reports only a list's first submission.
  static constexpr pti::Version kReportsReplays{0, 17, 0};

  struct List {
    std::vector<std::uint64_t> operations;
    bool submitted = false;
  };

  void submit(const Note& note);
  void give_up(const Submission& submission, Loss reason);

  const bool reports_replays_;
  Losses& losses_;
  std::unordered_map<std::uint64_t, Note> operations_;
  std::unordered_map<ze::Handle, List> lists_;
  std::deque<std::pair<Nanos, std::vector<std::uint64_t>>> emptied_;  // Records may still come.
  std::unordered_map<const void*, std::deque<Submission>> queues_;
};

}  // namespace otel_gpu::xpu
