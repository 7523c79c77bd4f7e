// Decides how many requests may be in flight, much as TCP does for packets.
//
// It judges in rounds, each of the first replies to requests sent since the last decision:
//  - If the store throttled, or most requests failed, the window shrinks in proportion.
//  - If the window was the bottleneck, it grows: doubling until the first setback and while replies are about
//    as quick as ever, and otherwise gently. But not once
//    replies take half as long again as in the best round, or their rate has stopped following the window.
//    They are then only queuing, for a full link or for this machine's cores. More requests would cost
//    connections, and a reader's would have to queue behind them.
//  - Or else the path itself has slowed. So after some such rounds, or at once if replies take three times as
//    long, the window is cut for one round to where there can be no queue. The best then ages towards that
//    round, and the window returns to a quarter more than that calls for. The round after a doubling is not
//    judged so, since it paid for new connections and their handshakes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

// Not thread-safe.
class ConcurrencyLimit {
 public:
  explicit ConcurrencyLimit(int max_size);

  int size() const { return size_; }
  // To be noted when a request is sent, and passed to OnReply.
  uint64_t round() const { return round_; }
  // A request had to wait for the window.
  void OnFull(TimePoint now);
  void OnReply(uint64_t round, const Status& status, uint64_t bytes, Duration took, TimePoint now);

 private:
  struct Tally {
    int replies = 0;
    int throttled = 0;
    int failed = 0;
    int timed = 0;
    double log_latency = 0;
    bool was_full = false;
    // While it was: for how long, and the replies of any round, weighted by their sizes.
    Duration full_for{};
    double delivered = 0;
  };

  void Decide();
  void JudgeSpeed(double latency, bool had_handshakes);
  double TurnoverAgainstBest();
  void EndTrial(double latency);

  const int max_size_;
  int size_;
  bool doubling_ = true;
  bool just_doubled_ = false;
  bool has_dear_connections_ = false;  // So it grows by half, and overshoots less.
  double best_latency_;
  // The seconds in which a window's worth is delivered.
  double best_turnover_;
  std::optional<TimePoint> full_since_;  // Or since the last reply.
  int slow_rounds_ = 0;                  // In a row.
  // While the window is cut: the one before, and its latency.
  std::optional<std::pair<int, double>> before_trial_;
  uint64_t round_ = 0;
  Tally tally_;
};

}  // namespace feedfs
