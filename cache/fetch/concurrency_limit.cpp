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
constexpr double kNoQueue = 1.25;
constexpr double kQueuing = 1.5;
constexpr double kLongQueue = 3;
constexpr int kSlowRoundsBeforeTrial = 12;
constexpr double kAging = 1.1;
constexpr double kDearHandshakes = 4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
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
      best_latency_(kInfinity),
      best_turnover_(kInfinity) {}

void ConcurrencyLimit::OnFull(TimePoint now) {
  tally_.was_full = true;
  if (!full_since_) full_since_ = now;
}

void ConcurrencyLimit::OnReply(uint64_t round, const Status& status, uint64_t bytes, Duration took,
                               TimePoint now) {
  const double weight = 1 + static_cast<double>(bytes) / kBytesPerLatency;
  if (const std::optional<TimePoint> since = std::exchange(full_since_, std::nullopt)) {
    tally_.full_for += now - *since;
    tally_.delivered += weight;
  }
  if (round != round_) return;
  if (status.ok()) {
    const double latency = Seconds(took) / weight;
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
  if (tally_.timed > 0) JudgeSpeed(std::exp(tally_.log_latency / tally_.timed), had_handshakes);
}

// The first replies of a round are those that no queue has held up, so this notices one sooner.
double ConcurrencyLimit::TurnoverAgainstBest() {
  if (2 * tally_.delivered < size_) return 1;
  const double turnover = std::max(best_latency_, size_ * Seconds(tally_.full_for) / tally_.delivered);
  best_turnover_ = std::min(best_turnover_, turnover);
  return turnover / best_turnover_;
}

void ConcurrencyLimit::EndTrial(double latency) {
  const auto [size_before, latency_before] = *std::exchange(before_trial_, std::nullopt);
  doubling_ = latency > kQueuing * best_latency_;
  // Short of that, either may have been luck.
  best_latency_ = doubling_ ? latency : std::min(latency, kAging * best_latency_);
  best_turnover_ = doubling_ ? kInfinity : kAging * best_turnover_;
  size_ = std::max(size_, static_cast<int>(size_before * std::min(1.0, 1.25 * latency / latency_before)));
}

void ConcurrencyLimit::JudgeSpeed(double latency, bool had_handshakes) {
  if (before_trial_) return EndTrial(latency);
  best_latency_ = std::min(best_latency_, latency);
  if (had_handshakes && latency > kDearHandshakes * best_latency_) has_dear_connections_ = true;
  if (!tally_.was_full) return;
  // While connections are being made the rate says little, and so only an unchanged latency will do.
  const double slowness = std::max(latency / best_latency_, had_handshakes ? 1 : TurnoverAgainstBest());
  if (slowness <= (had_handshakes ? kAging : kQueuing) || size_ < kSmallestWhenSlow) {
    slow_rounds_ = 0;
    just_doubled_ = doubling_ && slowness <= kNoQueue && size_ < max_size_;
    size_ += !just_doubled_ ? std::max(1, size_ / 16) : has_dear_connections_ ? size_ / 2 : size_;
  } else if (!had_handshakes &&
             (latency > kLongQueue * best_latency_ || ++slow_rounds_ >= kSlowRoundsBeforeTrial)) {
    slow_rounds_ = 0;
    before_trial_ = {size_, latency};
    size_ = std::max(kSmallestWhenSlow, static_cast<int>(0.75 * size_ * best_latency_ / latency));
  } else if (!had_handshakes && slow_rounds_ > 3) {
    doubling_ = false;
  }
}

}  // namespace feedfs
