// Decides how many requests may be in flight, much as TCP does for packets.
//
// It judges in rounds, each of the first replies to requests sent since the last decision:
//  - If the store throttled, or most requests failed, the window shrinks in proportion.
//  - If replies take half as long again as in the best round, they may only be queuing, for a full link or for
//    this machine's cores. More requests would not help, and a reader's would have to queue behind them. A
//    smaller window is tried: soon if they take three times as long, else after some rounds. If that does not
//    speed them up, it is the path that has slowed, so this becomes the best and the window is restored.
//    The round after a doubling is not judged so, since it paid for new connections and their handshakes.
//  - Otherwise, if the window was the bottleneck, it grows: doubling until the first setback, gently after.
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
  void OnFull() { tally_.was_full = true; }
  void OnReply(uint64_t round, const Status& status, uint64_t bytes, Duration took);

 private:
  struct Tally {
    int replies = 0;
    int throttled = 0;
    int failed = 0;
    int timed = 0;
    double log_latency = 0;
    bool was_full = false;
  };

  void Decide();
  void JudgeLatency(double latency, bool had_handshakes);

  const int max_size_;
  int size_;
  bool doubling_ = true;
  bool just_doubled_ = false;
  double best_latency_;
  int slow_rounds_ = 0;  // In a row.
  // While a smaller window is being tried: the one before, and its latency.
  std::optional<std::pair<int, double>> before_trial_;
  uint64_t round_ = 0;
  Tally tally_;
};

}  // namespace feedfs
