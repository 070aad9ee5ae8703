#include "base/problems.h"

#include <atomic>
#include <new>

#include "base/log.h"

namespace otel_gpu {
namespace {

// A list that only grows needs no lock, which a forked child could inherit while it is held.
struct Kept {
  Problem problem;
  const Kept* earlier;
};
std::atomic<const Kept*> latest{nullptr};

void keep_if_first(const Problem& problem) {
  for (const Kept* kept = latest; kept != nullptr; kept = kept->earlier) {
    if (kept->problem.subject == problem.subject) return;
  }
  auto* added = new Kept{.problem = problem, .earlier = latest};
  while (!latest.compare_exchange_weak(added->earlier, added)) {
  }
}

}  // namespace

void report_problem(std::string_view subject, std::string_view headline,
                    const std::exception& error) noexcept try {
  const std::string start = std::string(headline) + ": ";
  warn(start + error.what());
  const auto* known = dynamic_cast<const SetupError*>(&error);
  keep_if_first({.subject = std::string(subject),
                 .cause = start + std::string(known != nullptr ? known->cause() : error.what()),
                 .fix = std::string(known != nullptr ? known->fix() : "")});
} catch (const std::bad_alloc&) {
  return;  // The program must run on, even if we cannot say what is wrong.
}

std::vector<Problem> reported_problems() {
  std::vector<Problem> problems;
  for (const Kept* kept = latest; kept != nullptr; kept = kept->earlier)
    problems.push_back(kept->problem);
  return problems;
}

}  // namespace otel_gpu
