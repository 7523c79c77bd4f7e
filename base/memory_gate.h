// Keeps work that holds much memory within a budget, by making the rest of it wait.
//
// Each level always admits one, so work may wait for work in another level, and the largest still runs alone.
#pragma once

#include <cstdint>
#include <map>

#include "base/mutex.h"

namespace feedfs {

// Thread-safe.
class MemoryGate {
 public:
  class Lease {
   public:
    Lease(MemoryGate& gate, size_t level) : gate_(gate), level_(level) {}
    Lease(const Lease&) = delete;
    ~Lease() { Resize(0); }

    // Waits its turn when it first has anything, or if it may not, returns false. Later growth is counted,
    // and never waits.
    bool Resize(uint64_t bytes, bool may_wait = true);

   private:
    MemoryGate& gate_;
    const size_t level_;
    uint64_t bytes_ = 0;
  };

  explicit MemoryGate(uint64_t budget) : budget_(budget) {}

 private:
  struct Level {
    uint64_t used = 0;
    uint64_t tickets = 0;
    uint64_t admitted = 0;
  };

  const uint64_t budget_;
  Mutex mutex_;
  Condition changed_;
  uint64_t used_ GUARDED_BY(mutex_) = 0;
  std::map<size_t, Level> levels_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
