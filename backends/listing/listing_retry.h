// When a request of a listing is sent again.
#pragma once

#include <atomic>
#include <optional>

#include "base/backoff.h"
#include "base/log.h"
#include "base/status.h"
#include "base/units.h"

namespace feedfs {

// For one listing. Thread-safe.
class ListingRetry {
 public:
  explicit ListingRetry(Duration retry_for) : retry_for_(retry_for) {}

  // To be told of every outcome. None if the request, which was first sent at `began`, is not to be repeated.
  std::optional<TimePoint> After(const Status& status, TimePoint began, int failures) {
    if (status.code() != Code::kUnreachable) contacted_ = true;
    const TimePoint now = Clock::now();
    const TimePoint deadline = began + (contacted_ ? retry_for_ : std::min(retry_for_, kFirstContactTimeout));
    if (!status.transient() || (now >= deadline && failures > 1)) return std::nullopt;
    if (TimePoint last = last_warning_;
        now - std::max(began, last) > 10s && last_warning_.compare_exchange_strong(last, now))
      LogWarning("still trying to list, for up to " + FormatDuration(retry_for_) + ": " + status.message());
    return std::min(deadline, now + Backoff(failures));
  }

 private:
  // How long a store that has never given an intelligible answer is waited for.
  static constexpr Duration kFirstContactTimeout = 2s;

  const Duration retry_for_;
  std::atomic<bool> contacted_ = false;
  std::atomic<TimePoint> last_warning_ = TimePoint();
};

}  // namespace feedfs
