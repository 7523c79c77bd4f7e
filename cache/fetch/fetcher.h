// The one way to get an object's bytes: from memory, else from the disk cache, else from the source.
// Everyone who wants the same missing bytes shares one download, and what arrives is saved in the background.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>

#include "base/memory_gate.h"
#include "base/mutex.h"
#include "base/thread_pool.h"
#include "cache/disk/disk_cache.h"
#include "cache/disk/reopening_cache.h"
#include "cache/fetch/chunk_table.h"
#include "cache/fetch/pending_read.h"
#include "cache/fetch/scheduler.h"
#include "cache/fetch/unpacker.h"

namespace feedfs {

struct FetcherConfig {
  int max_requests = SchedulerOptions().max_requests;
  // For bytes in flight, unsaved or read ahead. Only readers' own downloads can exceed it.
  uint64_t memory = 256 * kMiB;
  Duration retry_for = SchedulerOptions().retry_for;
  bool offline = false;  // What is not cached is an error.
  Duration hedge_after = SchedulerOptions().hedge_after;
  // For large decoders: those at work, and as much again for those that rest.
  uint64_t decoder_memory = 512 * kMiB;
  // For predicted orders.
  uint64_t order_memory = kGiB;
};

// Follows prefetched bytes to the disk. It is called under the Fetcher's lock, so it must not call back.
class PrefetchObserver {
 public:
  virtual ~PrefetchObserver() = default;
  virtual void OnStarted(uint64_t bytes) = 0;
  // Once for each OnStarted. Ok means that the bytes are in the disk cache.
  virtual void OnSettled(uint64_t bytes, const Status& status) = 0;
};

// How something is to be prefetched.
struct FetchOptions {
  Priority priority = Priority::kFill;
  uint64_t request_size = 4 * kMiB;
  // As Claim::displace_before.
  WallTime displace_before = 0;
  std::shared_ptr<PrefetchObserver> observer;
  bool no_store = false;  // It is to be held for one read, and not saved.
};

struct FetcherStats {
  uint64_t reads = 0;
  uint64_t read_bytes = 0;
  uint64_t waits = 0;  // Reads that waited for a download.
  Duration waited{};
  SchedulerStats downloads;
};

// Thread-safe.
class Fetcher {
 public:
  // `source` must outlive the Fetcher. While there is no `disk`, nothing is kept. `reopen` replaces one that
  // is missing or lost.
  Fetcher(ByteSource& source, std::shared_ptr<DiskCache> disk, FetcherConfig config,
          ReopeningCache::Opener reopen = nullptr);
  ~Fetcher() { Stop(); }

  // Before Start, if any object is to be read that has to be unpacked.
  void SetUnpacker(std::unique_ptr<Unpacker> unpacker) { unpacker_ = std::move(unpacker); }
  void Start();
  // Fails what is waiting with kCancelled, and saves what has arrived.
  void Stop();

  // Blocks for the disk at most. `done` runs exactly once, here or on a thread of the source's, and must not
  // block. If any of `range` has to be downloaded, so is what is missing of `around`, which contains it.
  void Read(const ObjectRef& object, ByteRange range, ByteRange around, ReadCallback done);
  // As Read, for feedfs's own purposes: it is not counted, and downloads as `how` says.
  void Gather(const ObjectRef& object, ByteRange range, const FetchOptions& how, ReadCallback done);
  // For what a callback must not do itself. Stop waits for it.
  void Defer(std::function<void()> task) { workers_.Post(std::move(task)); }
  // Starts downloading what is missing of `range`.
  void Prefetch(const ObjectRef& object, ByteRange range, const FetchOptions& how);
  // How much of `range` the disk cache lacks. Asking changes nothing there.
  uint64_t MissingBytes(const ObjectRef& object, ByteRange range) const;
  // Counts what the disk cache has of `range` as used.
  void MarkUsed(const ObjectRef& object, ByteRange range) { MissingOnDisk(Identify(object), {range}, false); }
  // Waits for the batch that is being saved, which may go by the pins from before a change.
  void AwaitCurrentSave();

  // For unpacking. From the first to the last chunk in `range` that nobody has supplied yet; may be empty.
  ByteRange Awaited(const ObjectRef& object, ByteRange range);
  // Fills the awaited chunks that lie wholly within `bytes`, and caches the rest. Waits if the disk lags.
  void Supply(const ObjectRef& object, uint64_t offset, std::string_view bytes);
  void Refuse(const ObjectRef& object, ByteRange range, const Status& status);

  ObjectId Identify(const ObjectRef& object) const { return IdentifyObject(source_.StoreOf(object), object); }

  const FetcherConfig& config() const { return config_; }
  const ReopeningCache& cache() const { return cache_; }
  MemoryGate& decoder_memory() { return decoder_memory_; }
  FetcherStats stats() const;
  uint64_t waits() const { return waits_; }

 private:
  class Receiver;
  using Ranges = std::vector<ByteRange>;

  void Collect(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
               const std::shared_ptr<PendingRead>& read);

  Ranges Attach(const ObjectRef& object, const ObjectId& id, const Ranges& ranges, Priority priority,
                const std::shared_ptr<PendingRead>& read) REQUIRES(mutex_);
  std::vector<std::shared_ptr<Chunk>> AddChunks(const ObjectId& id, ByteRange range, const FetchOptions& how)
      REQUIRES(mutex_);
  void StartUnpacking(const ObjectRef& object, const ObjectId& id, ByteRange range, const FetchOptions& how)
      REQUIRES(mutex_);
  std::vector<std::shared_ptr<Chunk>> Claim(const ObjectId& id, ByteRange range) REQUIRES(mutex_);
  Ranges Adopt(const ObjectId& id, ByteRange range, const FetchOptions& how) REQUIRES(mutex_);
  void StartDownloads(const ObjectRef& object, const ObjectId& id, const Ranges& ranges,
                      const FetchOptions& how) REQUIRES(mutex_);
  void QueueForSaving(const std::shared_ptr<Chunk>& chunk) REQUIRES(mutex_);
  void Settle(Chunk& chunk, const Status& status) REQUIRES(mutex_);

  void IfMissing(uint64_t batches, const std::invocable auto& look, const std::invocable auto& fetch);
  Ranges ReadFromDisk(const ObjectId& id, const Ranges& ranges, PendingRead& read, bool again = false);
  Ranges MissingOnDisk(const ObjectId& id, const Ranges& ranges, bool will_read);
  void Fulfil(PendingRead& read);
  void OnDownloaded(const std::string& key, const std::shared_ptr<Chunk>& chunk, const Status& status);

  // In fetcher_save.cpp.
  void RunSaver();
  void SaveBatch() REQUIRES(mutex_);
  Status Save(std::span<const std::shared_ptr<Chunk>> batch, WallTime displace_before,
              std::vector<bool>& stored) REQUIRES(mutex_);

  ByteSource& source_;
  ReopeningCache cache_;
  const FetcherConfig config_;
  BufferPool buffers_;
  MemoryGate decoder_memory_{config_.decoder_memory};
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<uint64_t> read_bytes_ = 0;
  std::atomic<uint64_t> waits_ = 0;
  std::atomic<Duration::rep> waited_ = 0;

  Mutex mutex_;  // Also guards every Chunk. Taken before the scheduler's.
  ChunkTable chunks_ GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<Chunk>> unsaved_ GUARDED_BY(mutex_);
  uint64_t unsaved_bytes_ GUARDED_BY(mutex_) = 0;  // Including the batch that is being written.
  uint64_t batches_saved_ GUARDED_BY(mutex_) = 0;
  std::condition_variable saver_needed_;
  std::condition_variable saved_;
  bool saver_stopping_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;

  Scheduler scheduler_;
  std::unique_ptr<Unpacker> unpacker_;
  ThreadPool workers_{"feedfs-work", 16};
  std::pair<Code, int> last_save_failure_;  // The saver's.
  std::thread saver_;
};

}  // namespace feedfs
