// The download of one scope into the disk cache, as others see it. Thread-safe.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/status.h"
#include "prefetch/fill/scope.h"
#include "prefetch/order/order.h"

namespace feedfs {

struct FillProgress {
  enum class State {
    kMeasuring,  // Finding out what is missing, and whether it fits.
    kRunning,
    kPaused,  // Nobody is reading the scope.
    kDone,
    kTooLarge,
    kFailed,
  };

  State state = State::kMeasuring;
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t cached_bytes = 0;
  std::string problem;  // With kTooLarge and kFailed.
  TimePoint finished_at;
  uint64_t waits_at_finish = 0;  // Fetcher::waits() then. If that grows, the cache may have lost the scope.

  bool finished() const { return state >= State::kDone; }
};

struct FillRequest {
  Scope scope;
  EntryId start = 0;  // It goes on from this entry, and wraps round.
  // It may displace the dataset's bytes that were last used before this.
  WallTime displace_before = 0;
  // Asked for by the user. Otherwise it is automatic, and pauses when the reads that prompted it stop.
  bool explicit_request = false;
  // Nobody is reading it in order, so it may take turns among ranges of keys.
  bool spread = false;
  // If there are any, it is for these and not the scope, in this order, and trusts that they fit.
  std::vector<FileNumber> files;
};

class Fill {
 public:
  explicit Fill(const FillRequest& request) : request_(request) {}

  const FillRequest& request() const { return request_; }
  FillProgress progress() const {
    const Lock lock(mutex_);
    return progress_;
  }
  FillProgress::State state() const {
    const Lock lock(mutex_);
    return progress_.state;
  }
  template <typename Change>
  void Update(const Change& change) {
    const Lock lock(mutex_);
    change(progress_);
  }

  void NoteRead(TimePoint now) { last_read_ = now; }
  TimePoint last_read() const { return last_read_; }
  void Cancel() { cancelled_ = true; }
  bool cancelled() const { return cancelled_; }

 private:
  const FillRequest request_;
  std::atomic<TimePoint> last_read_ = Clock::now();
  std::atomic<bool> cancelled_ = false;
  mutable Mutex mutex_;
  FillProgress progress_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
