// Stops using something that keeps failing, and tries it again now and then, one request at a time.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/clock.h"

namespace feedfs {

// It opens on four failures in a row, or on about one in five for long. Not thread-safe.
class CircuitBreaker {
 public:
  bool is_open() const { return open_; }
  // Empty unless it is open.
  std::string problem() const { return is_open() ? problem_ : ""; }

  // While it is open, a true answer is that one request's turn.
  bool Allows(TimePoint now) {
    if (!is_open()) return true;
    if (now < next_try_) return false;
    rest_ = std::min(2 * rest_, kLongestRest);
    next_try_ = now + rest_;
    return tried_ = true;
  }
  // These return whether that closed or opened it.
  bool NoteSuccess() {
    strikes_ = std::max(0, strikes_ - 1);
    // What was sent before it opened does not close it.
    return tried_ && std::exchange(open_, false);
  }
  bool NoteFailure(std::string problem, TimePoint now) {
    problem_ = std::move(problem);
    strikes_ += open_ ? 0 : kStrikesAFailure;
    if (strikes_ < kStrikesToOpen) return false;
    strikes_ = 0;
    open_ = true;
    tried_ = false;
    rest_ = kFirstRest;
    next_try_ = now + rest_;
    return true;
  }

 private:
  static constexpr int kStrikesAFailure = 4;
  static constexpr int kStrikesToOpen = 4 * kStrikesAFailure;
  static constexpr Duration kFirstRest = 1s;
  static constexpr Duration kLongestRest = 30s;

  int strikes_ = 0;
  bool open_ = false;
  bool tried_ = false;
  Duration rest_{};
  TimePoint next_try_;
  std::string problem_;
};

}  // namespace feedfs
