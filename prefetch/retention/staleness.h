// Tells the RetentionPolicy which of a dataset's own bytes have gone out of use.
//
// An epoch touches every byte that is in use, so what was not touched during a whole pass is not. Passes are
// not aligned with epochs, so bytes that this mount has used get two.
#pragma once

#include "base/mutex.h"
#include "cache/fetch/fetcher.h"

namespace feedfs {

// Thread-safe.
class StalenessTracker {
 public:
  // A pass is `dataset_size` bytes of reads.
  StalenessTracker(Fetcher& fetcher, uint64_t dataset_size)
      : fetcher_(fetcher), dataset_size_(dataset_size) {}

  // Before any read, and only for the tree that is all that the mount is for: passes over a view beside it
  // say nothing of the rest. If all of it `fits`, a cache that is full of it is full of its earlier versions.
  void Enable(bool fits) {
    constexpr WallTime kLongUnused = std::chrono::milliseconds(std::chrono::days(7)).count();
    const Lock lock(mutex_);
    fetcher_.cache().retention().SetStaleBefore(pass_began_ - (fits ? 0 : kLongUnused));
    enabled_ = true;
  }

  void OnRead(uint64_t bytes) {
    ++reads_;
    if (read_in_pass_.fetch_add(bytes) + bytes < dataset_size_ || !enabled_) return;
    const Lock lock(mutex_);
    if (read_in_pass_ < dataset_size_) return;
    read_in_pass_ = 0;
    fetcher_.cache().retention().SetStaleBefore(
        std::exchange(previous_pass_began_, std::exchange(pass_began_, WallNow())));
  }

  // Whether the reads of this tree are about all that the mount gets.
  bool SeesAllReads() const { return enabled_ && fetcher_.reads() <= reads_ + reads_ / 100; }

 private:
  Fetcher& fetcher_;
  const uint64_t dataset_size_;
  std::atomic<bool> enabled_ = false;
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<uint64_t> read_in_pass_ = 0;
  Mutex mutex_;
  WallTime pass_began_ GUARDED_BY(mutex_) = WallNow();
  WallTime previous_pass_began_ GUARDED_BY(mutex_) = WallNow();
};

}  // namespace feedfs
