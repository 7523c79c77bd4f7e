// Tells a mount whose serving process dies now and then from one where it keeps dying.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace feedfs {

enum class Death {
  kKill,   // From outside, or for a cause that has been removed.
  kFault,  // A hang, or a failure to start.
  kCrash,  // A fault too.
};

// It gives up after five faults in quick succession, or forty kills.
class DeathRecord {
 public:
  void Add(Death kind, Duration served_for) {
    const bool is_fault = kind != Death::kKill;
    strikes_ = std::max(0, strikes_ - static_cast<int>(std::min<Duration>(served_for, 1h) / kToEarnOneBack));
    if (strikes_ == 0) faults_ = crashes_ = 0;
    strikes_ += is_fault ? kStrikesOfFault : 1;
    faults_ += is_fault ? 1 : 0;
    crashes_ += kind == Death::kCrash ? 1 : 0;
  }
  bool is_hopeless() const { return strikes_ >= kMostStrikes; }
  // Since the mount last served for a good while.
  int faults() const { return faults_; }
  int crashes() const { return crashes_; }
  // Before the next process, in case that what is lacking comes back.
  Duration pause() const { return 250ms * std::clamp(faults_ - 1, 0, 4); }

 private:
  static constexpr int kMostStrikes = 40;
  static constexpr int kStrikesOfFault = 8;
  static constexpr Duration kToEarnOneBack = 1s;

  int strikes_ = 0;
  int faults_ = 0;
  int crashes_ = 0;
};

}  // namespace feedfs
