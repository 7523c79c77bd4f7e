#include "cache/fetch/hedging.h"

#include <algorithm>

#include "base/units.h"

namespace feedfs {
namespace {

constexpr int kLatenciesWaited = 4;
constexpr int kLongerForPrefetching = 3;
constexpr double kSlowerByFactor = 16;
constexpr double kLowestRate = 8.0 * kKiB;
constexpr double kCreditPerSuccess = 0.1;
constexpr double kMostCredit = 32;

}  // namespace

Duration Hedging::WaitFor(Duration latency, bool for_reader) const {
  const Duration least = least_wait_ > Duration::zero() ? least_wait_ : 1s;
  return std::max(least, kLatenciesWaited * latency) * (for_reader ? 1 : kLongerForPrefetching);
}

bool Hedging::IsSlow(uint64_t received, Duration during) const {
  return static_cast<double>(received) < std::max(kLowestRate, rate_ / kSlowerByFactor) * Seconds(during);
}

bool Hedging::TakeHedge() {
  if (least_wait_ == Duration::zero() || credit_ < 1) return false;
  credit_ -= 1;
  return true;
}

void Hedging::OnSuccess(uint64_t bytes, Duration took, bool was_hedge) {
  rate_ += (static_cast<double>(bytes) / std::max(Seconds(took), 1e-3) - rate_) / 32;
  // A hedge that won was worth its price.
  credit_ = std::min(kMostCredit, credit_ + (was_hedge ? 1 : kCreditPerSuccess));
}

}  // namespace feedfs
