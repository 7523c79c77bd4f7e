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
constexpr double kQueuing = 1.5;
constexpr double kLongQueue = 3;
constexpr int kSlowRoundsBeforeTrial = 6;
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
    before_trial_.reset();
    return;
  }
  if (tally_.timed > 0) JudgeLatency(std::exp(tally_.log_latency / tally_.timed), had_handshakes);
}

void ConcurrencyLimit::JudgeLatency(double latency, bool had_handshakes) {
  best_latency_ = std::min(best_latency_, latency);
  if (const auto before = std::exchange(before_trial_, std::nullopt)) {
    // In a queue it falls in step with the window. Half of that is asked for.
    doubling_ = latency > before->second * std::sqrt(static_cast<double>(size_) / before->first);
    if (doubling_) {
      best_latency_ = latency;
      size_ = before->first;
    }
    return;
  }
  slow_rounds_ = latency > kQueuing * best_latency_ ? slow_rounds_ + 1 : 0;
  if (slow_rounds_ == 0 || size_ < kSmallestWhenSlow) {
    if (!tally_.was_full) return;
    just_doubled_ = doubling_ && size_ < max_size_;
    size_ += doubling_ ? size_ : std::max(1, size_ / 16);
  } else if (!had_handshakes && (latency > kLongQueue * best_latency_ || slow_rounds_ >= kSlowRoundsBeforeTrial)) {
    slow_rounds_ = 0;
    if (!tally_.was_full) return;
    // If so few requests are still slow, the path itself has changed.
    if (size_ <= kSmallestWhenSlow) return void(best_latency_ = latency);
    before_trial_ = {size_, latency};
    size_ = std::max(kSmallestWhenSlow, size_ * 2 / 3);
  }
}

}  // namespace feedfs
