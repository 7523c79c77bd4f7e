// Whether data is holding up the readers, judged from samples of how many of them wait for a reply.
#pragma once

#include <sys/types.h>

#include <deque>
#include <unordered_map>

#include "base/clock.h"

namespace feedfs {

struct StallReport {
  enum class Verdict { kIdle, kKeepingUp, kBorderline, kHoldingUp };

  Verdict verdict = Verdict::kIdle;
  size_t readers = 0;
  double waiting_share = 0;  // Of their time, over StallMeter::kWindow.
  Duration longest_wait{};   // Of the reads that are open now.
};

// Not thread-safe.
class StallMeter {
 public:
  static constexpr Duration kWindow = 10s;

  // A thread counts as a reader for a while after each call.
  void NoteReader(pid_t thread, TimePoint now) { last_seen_[thread] = now; }
  // To be called at even intervals.
  void Sample(size_t waiting, TimePoint now);
  StallReport Report() const;

 private:
  struct Counts {
    TimePoint time;
    size_t waiting;
    size_t readers;
  };

  std::unordered_map<pid_t, TimePoint> last_seen_;
  std::deque<Counts> samples_;
};

}  // namespace feedfs
