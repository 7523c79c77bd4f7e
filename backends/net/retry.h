// Waits for one asynchronous request, and repeats it while it fails for the moment.
#pragma once

#include <thread>

#include "base/await.h"
#include "base/backoff.h"
#include "base/status.h"

namespace feedfs {

// `attempt` is given a callback. It is repeated at least once, since the first may only find the region.
template <typename Value, typename Attempt>
Result<Value> RetryRequest(Duration retry_for, const Attempt& attempt) {
  // An endpoint that is wrong or down is not waited for as long as one that throttles.
  constexpr int kMostTransferAttempts = 8;
  const TimePoint deadline = Clock::now() + retry_for;
  for (int failures = 1;; ++failures) {
    auto result = Await<Result<Value>>(attempt);
    const bool hopeless = result.status().code() == Code::kUnreachable && failures >= kMostTransferAttempts;
    if (!result.status().transient() || hopeless || (failures > 1 && Clock::now() > deadline)) return result;
    std::this_thread::sleep_for(Backoff(failures));
  }
}

}  // namespace feedfs
