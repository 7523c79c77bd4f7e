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

// Each death is a debt that good service pays off. It gives up after five faults in quick succession, or
// forty kills.
class DeathRecord {
 public:
  void Add(Death kind) {
    debt_ += kind == Death::kKill ? kDebtOfKill : kDebtOfFault;
    faults_ += kind != Death::kKill ? 1 : 0;
    crashes_ += kind == Death::kCrash ? 1 : 0;
  }
  void NoteService(Duration time) {
    debt_ -= time;
    if (debt_ <= Duration::zero()) *this = {};
  }
  bool is_hopeless() const { return debt_ > kMostDebt; }
  // Since there was last no debt.
  int faults() const { return faults_; }
  int crashes() const { return crashes_; }
  // Before the next process, in case that what is lacking comes back.
  Duration pause() const { return 250ms * std::clamp(faults_ - 1, 0, 4); }

 private:
  static constexpr Duration kDebtOfKill = 1s;
  static constexpr Duration kDebtOfFault = 8s;
  static constexpr Duration kMostDebt = 39s;

  Duration debt_{};
  int faults_ = 0;
  int crashes_ = 0;
};

}  // namespace feedfs
