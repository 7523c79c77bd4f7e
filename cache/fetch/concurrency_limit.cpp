#include "cache/fetch/concurrency_limit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/units.h"

namespace feedfs {
namespace {

constexpr int kInitialSize = 32;
constexpr int kSmallestWhenThrottled = 2;
constexpr int kSmallestWhenSlow = 16;
constexpr int kShortestRound = 8;
constexpr double kToleratedThrottling = 0.02;
// A connection to an object store moves about this much in the time that a request takes to get going.
// Scaling by it makes large and small requests comparable.
constexpr double kBytesPerLatency = 3.0 * kMiB;
// Below this, differences are the scheduler's noise, and no queue is worth avoiding.
constexpr double kNegligibleLatency = 0.005;

}  // namespace

ConcurrencyLimit::ConcurrencyLimit(int max_size)
    : max_size_(max_size),
      size_(std::min(kInitialSize, max_size)),
      best_latency_(std::numeric_limits<double>::infinity()) {}

void ConcurrencyLimit::OnReply(uint64_t round, const Status& status, uint64_t bytes, Duration took) {
  if (round != round_) return;
  if (status.ok()) {
    const double latency = Seconds(took) / (1 + static_cast<double>(bytes) / kBytesPerLatency);
    tally_.log_latency += std::log(std::max(latency, kNegligibleLatency));
    ++tally_.timed;
  } else if (status.transient()) {
    ++(status.code() == Code::kThrottled ? tally_.throttled : tally_.failed);
  }
  if (++tally_.replies < std::max(kShortestRound, size_ / 2)) return;
  Decide();
  size_ = std::min(size_, max_size_);
  tally_ = {};
  ++round_;
}

void ConcurrencyLimit::Decide() {
  const bool had_handshakes = std::exchange(just_doubled_, false);
  const double throttled = static_cast<double>(tally_.throttled) / tally_.replies;
  const bool failing = 2 * tally_.failed > tally_.replies;
  if (throttled > kToleratedThrottling || failing) {
    const double kept = failing ? 0.5 : std::max(0.5, 0.9 - throttled);
    size_ = std::max(kSmallestWhenThrottled, static_cast<int>(size_ * kept));
    doubling_ = false;
    return;
  }
  if (tally_.timed == 0) return;
  const double latency = std::exp(tally_.log_latency / tally_.timed);
  best_latency_ = std::min(best_latency_, latency);
  if (latency > 3 * best_latency_) {
    if (had_handshakes) return;
    // If so few requests are still slow, the path itself has changed.
    if (size_ <= kSmallestWhenSlow) best_latency_ = latency;
    size_ = std::max(std::min(size_, kSmallestWhenSlow), size_ * 3 / 4);
    doubling_ = false;
  } else if (tally_.was_full && (latency < 2 * best_latency_ || size_ < kSmallestWhenSlow)) {
    just_doubled_ = doubling_ && size_ < max_size_;
    size_ += doubling_ ? size_ : std::max(1, size_ / 16);
  }
}

}  // namespace feedfs
