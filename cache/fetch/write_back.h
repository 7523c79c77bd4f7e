// Saves downloaded chunks to the disk cache, in batches, since a write and a commit each would cost more than
// downloading them. More writers join while one cannot keep up. Private to the Fetcher.
//
// A slow disk holds back fills, whose purpose is the disk. What was fetched to be read is left unsaved
// instead.
#pragma once

#include <deque>
#include <set>
#include <thread>

#include "base/thread_pool.h"
#include "cache/disk/cache_disks.h"
#include "cache/fetch/chunk_table.h"

namespace feedfs {

// Thread-safe.
class WriteBack {
 public:
  // They are called without its lock.
  struct Listener {
    std::function<void(Chunk& chunk, const Status& status)> on_settled;
    std::function<void()> on_batch;
    std::function<void()> each_second;
  };

  // It holds about `memory` at most, besides what fills insist on.
  WriteBack(CacheDisks& disks, uint64_t memory, Listener listener);

  void Start();
  // Saves what it holds.
  void Stop();

  // If this is ok, on_settled follows.
  Status Add(const std::shared_ptr<Chunk>& chunk, bool insist);
  uint64_t bytes() const { return bytes_; }
  bool IsBehind() const;
  // Waits for the batches that are being written.
  void AwaitCurrent();
  // Waits for the end of a batch, but only briefly.
  void AwaitProgress();

 private:
  void Run();
  void Help();
  void SaveBatch() REQUIRES(mutex_);
  void Save(std::span<const std::shared_ptr<Chunk>> batch);

  CacheDisks& disks_;
  const uint64_t memory_;
  const Listener listener_;
  const size_t most_helpers_;
  std::atomic<uint64_t> bytes_ = 0;  // Including the batches that are being written.

  Mutex mutex_;  // Taken after a ChunkTable's.
  std::deque<std::shared_ptr<Chunk>> queue_ GUARDED_BY(mutex_);
  uint64_t queued_bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t batches_ GUARDED_BY(mutex_) = 0;
  std::set<uint64_t> unfinished_ GUARDED_BY(mutex_);  // Batches, by number.
  size_t helpers_ GUARDED_BY(mutex_) = 0;
  std::pair<Code, int> last_failure_ GUARDED_BY(mutex_);
  bool stopping_ GUARDED_BY(mutex_) = false;
  Condition needed_;
  Condition saved_;
  std::thread thread_;
  ThreadPool pool_{"feedfs-save", most_helpers_};
};

}  // namespace feedfs
