// Where a failure becomes an errno. Loaders often swallow errors, so each is also counted and logged.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/handover.h"
#include "base/status.h"

namespace feedfs {

// Thread-safe.
class ErrorLog {
 public:
  struct Summary {
    uint64_t io = 0;
    uint64_t stale = 0;
    std::deque<std::string> latest;  // Oldest first.
  };

  // Goes on from what the predecessors have counted. Before any report.
  void Resume(Handover& handover);
  // Never ENOENT: a fault is not an absence.
  int Report(const std::string& path, const Status& failure);
  Summary summary() const;

 private:
  Handover* handover_ = nullptr;
  mutable Mutex mutex_;
  Summary summary_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
