// Stops using something that keeps failing, and tries it again now and then, one request at a time.
#pragma once

#include <algorithm>
#include <string>

#include "base/clock.h"

namespace feedfs {

// Not thread-safe.
class Breaker {
 public:
  bool is_open() const { return failures_in_a_row_ >= kFailuresToOpen; }
  // Empty unless it is open.
  std::string problem() const { return is_open() ? problem_ : ""; }

  // While it is open, a true answer is that one request's turn.
  bool Allows(TimePoint now) {
    if (!is_open()) return true;
    if (now < next_try_) return false;
    rest_ = std::min(2 * rest_, kLongestRest);
    next_try_ = now + rest_;
    return true;
  }
  // These return whether that closed or opened it.
  bool NoteSuccess() {
    const bool was_open = is_open();
    failures_in_a_row_ = 0;
    return was_open;
  }
  bool NoteFailure(std::string problem, TimePoint now) {
    problem_ = std::move(problem);
    if (is_open() || ++failures_in_a_row_ < kFailuresToOpen) return false;
    rest_ = kFirstRest;
    next_try_ = now + rest_;
    return true;
  }

 private:
  static constexpr int kFailuresToOpen = 4;
  static constexpr Duration kFirstRest = std::chrono::seconds(1);
  static constexpr Duration kLongestRest = std::chrono::seconds(30);

  int failures_in_a_row_ = 0;
  Duration rest_{};
  TimePoint next_try_;
  std::string problem_;
};

}  // namespace feedfs
