// Decides when a slow request gets a second beside it.
//
// A request is slow if, over a whole wait, it brought a small fraction of what others do. Hedges are paid for
// by requests that succeed, so a store that is slow for everyone is sent a tenth more at most.
#pragma once

#include <cstdint>

#include "base/clock.h"

namespace feedfs {

// Not thread-safe.
class Hedging {
 public:
  // With 0, nothing is hedged.
  explicit Hedging(Duration least_wait) : least_wait_(least_wait) {}

  // How long a request is watched before it is judged. `latency` is that of requests lately.
  Duration WaitFor(Duration latency, bool for_reader) const;
  bool IsSlow(uint64_t received, Duration during) const;
  // Whether one can be afforded.
  bool TakeHedge();
  void OnSuccess(uint64_t bytes, Duration took, bool was_hedge);

 private:
  const Duration least_wait_;
  double rate_ = 0;  // Of one request, in bytes a second.
  double credit_ = 8;
};

}  // namespace feedfs
