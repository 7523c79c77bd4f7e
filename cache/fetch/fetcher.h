// The one way to get an object's bytes: from memory, else from the disk cache, else from the source.
// Everyone who wants the same missing bytes shares one download, and what arrives is saved in the background.
#pragma once

#include <atomic>
#include <memory>

#include "base/memory_gate.h"
#include "base/sharded.h"
#include "base/thread_pool.h"
#include "cache/fetch/pending_read.h"
#include "cache/fetch/scheduler.h"
#include "cache/fetch/unpacker.h"
#include "cache/fetch/write_back.h"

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
  // Of the half of `memory` that may be read ahead, only half is, until the store's delay calls for more.
  bool spares_memory = false;
  uint64_t largest_request = UINT64_MAX;
  bool packs = false;  // Whether the source makes use of ObjectRef::packer.
};

// Follows prefetched bytes to the disk. It is called under a lock of the Fetcher's, so it must not call back.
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

// Thread-safe. What it knows is sharded by object, so reads meet at a lock only if they start or await a
// download.
class Fetcher {
 public:
  // `source` must outlive the Fetcher. While none of the `disks` is open, nothing is kept.
  Fetcher(ByteSource& source, std::vector<CacheDisk> disks, FetcherConfig config);
  ~Fetcher() { Stop(); }

  // Before Start, if any object is to be read that has to be unpacked.
  void SetUnpacker(std::unique_ptr<Unpacker> unpacker) { unpacker_ = std::move(unpacker); }
  void Start();
  // Fails what is waiting with kCancelled, and saves what has arrived.
  void Stop();

  // Blocks for the disk at most. `done` runs exactly once, and must not block: here, from the IoRing that
  // this thread offers, or on another thread. If any of `range` has to be downloaded, so is what is missing
  // of `around`, which contains it.
  void Read(const ObjectRef& object, ByteRange range, ByteRange around, ReadCallback done);
  // As Read, for feedfs's own purposes: it is not counted, and downloads as `how` says.
  void Gather(const ObjectRef& object, ByteRange range, const FetchOptions& how, ReadCallback done);
  // For what a callback must not do itself. Stop waits for it.
  void Defer(std::function<void()> task) { workers_.Post(std::move(task)); }
  // Prefetches that go to the scheduler together, when it is flushed or ends. For one thread at a time.
  class Batch {
   public:
    explicit Batch(Fetcher& fetcher) : fetcher_(fetcher) {}
    Batch(const Batch&) = delete;
    ~Batch() { Flush(); }
    // What is missing of `range` is to be downloaded. To read ahead, what is cached is read too, through the
    // IoRing that this thread offers if it does.
    void Add(const ObjectRef& object, ByteRange range, const FetchOptions& how);
    void Flush();

   private:
    friend class Fetcher;

    Fetcher& fetcher_;
    Scheduler::Downloads downloads_;
    size_t added_ = 0;
  };
  void Prefetch(const ObjectRef& object, ByteRange range, const FetchOptions& how) {
    Batch(*this).Add(object, range, how);
  }

  // What a question tells the disk cache about the bytes that it has.
  enum class Use { kNone, kInUse, kSoon };
  // How much of `range` the disk cache lacks.
  uint64_t MissingBytes(const ObjectRef& object, ByteRange range, Use use = Use::kNone);
  // Whether some of it is on its way, and the rest in memory.
  bool IsDownloading(const ObjectRef& object, ByteRange range);
  // Waits for the batches that are being saved, which may go by the pins from before a change.
  void AwaitCurrentSave() { write_back_.AwaitCurrent(); }

  // All of an object, which came with another. It is kept, and ends the downloads of it that are queued.
  void Offer(const ObjectRef& object, std::string_view bytes);

  // For unpacking. From the first to the last chunk in `range` that nobody has supplied yet; may be empty.
  ByteRange Awaited(const ObjectRef& object, ByteRange range);
  // Fills the awaited chunks that lie wholly within `bytes`, and caches the rest. Waits if the disk lags.
  void Supply(const ObjectRef& object, uint64_t offset, std::string_view bytes);
  void Refuse(const ObjectRef& object, ByteRange range, const Status& status);

  ObjectId Identify(const ObjectRef& object) const { return IdentifyObject(source_.StoreOf(object), object); }

  const FetcherConfig& config() const { return config_; }
  const CacheDisks& cache() const { return cache_; }
  MemoryGate& decoder_memory() { return decoder_memory_; }
  FetcherStats stats() const;
  // These take no lock.
  uint64_t reads() const { return reads_; }
  uint64_t waits() const { return waits_; }
  Duration latency() const { return scheduler_.latency(); }
  int window() const { return scheduler_.window(); }
  // How much is worth having ahead of the readers. It follows the store's bandwidth and delay.
  uint64_t read_ahead_budget() const;

 private:
  class Receiver;
  using Ranges = std::vector<ByteRange>;

  using Downloads = Scheduler::Downloads;
  // An object, and where its chunks are.
  struct Subject {
    const ObjectRef& object;
    ObjectId id;
    ChunkTable& table;
  };
  // The arguments of Collect.
  struct Wanted {
    const Subject& subject;
    ByteRange around;
    const FetchOptions& how;
    const std::shared_ptr<PendingRead>& read;
  };

  ChunkTable& TableOf(const ObjectId& id) { return tables_.For(id.low); }
  Subject SubjectOf(const ObjectRef& object);
  void Begin(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
             ReadCallback done, bool counted);
  void ResumePostponed();
  void Collect(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
               const std::shared_ptr<PendingRead>& read);
  void Fulfil(PendingRead& read);
  static void IfMissing(const Subject& of, uint64_t saved, const std::invocable auto& look,
                        const std::invocable auto& fetch);
  Ranges Attach(const Subject& of, const Ranges& ranges, Priority priority,
                const std::shared_ptr<PendingRead>& read) REQUIRES(of.table.mutex);
  Ranges Adopt(const Subject& of, ByteRange range, const FetchOptions& how) REQUIRES(of.table.mutex);
  static std::vector<std::shared_ptr<Chunk>> AddChunks(const Subject& of, ByteRange range,
                                                       const FetchOptions& how) REQUIRES(of.table.mutex);
  void StartDownloads(const Subject& of, const Ranges& ranges, const FetchOptions& how, Downloads& started)
      REQUIRES(of.table.mutex);
  static std::vector<std::shared_ptr<Chunk>> AddMissingChunks(const Subject& of, const Ranges& ranges)
      REQUIRES(of.table.mutex);
  void FillChunks(const ObjectRef& object, const std::vector<std::shared_ptr<Chunk>>& chunks, uint64_t offset,
                  std::string_view bytes);
  void OnDownloaded(const std::string& key, const std::shared_ptr<Chunk>& chunk, const Status& status);
  void ShedIdleChunks();
  void Tidy();

  // In fetcher_unpack.cpp.
  void StartUnpacking(const Subject& of, ByteRange range, const FetchOptions& how) REQUIRES(of.table.mutex);
  static std::vector<std::shared_ptr<Chunk>> Claim(const Subject& of, ByteRange range)
      REQUIRES(of.table.mutex);

  // In fetcher_disk.cpp.
  Ranges ReadFromDisks(const Wanted& wanted, Ranges gaps);
  bool ReadFromDisk(const Wanted& wanted, const std::shared_ptr<DiskCache>& disk, Ranges& gaps);
  bool ReadExtent(const Wanted& wanted, const std::shared_ptr<DiskCache>& disk, Extent extent,
                  ByteRange part);
  void CollectAgain(const ObjectRef& object, ByteRange part, ByteRange around, const FetchOptions& how,
                    const std::shared_ptr<PendingRead>& read);
  void Preload(const std::shared_ptr<DiskCache>& disk, const Extent& extent, ByteRange range);
  Ranges MissingOnDisks(const ObjectId& id, Ranges gaps, Use use);
  void QueueForSaving(ChunkTable& table, const std::shared_ptr<Chunk>& chunk) REQUIRES(table.mutex);
  static void Settle(ChunkTable& table, Chunk& chunk, const Status& status) REQUIRES(table.mutex);
  WriteBack::Listener WriteBackListener();

  ByteSource& source_;
  CacheDisks cache_;
  const FetcherConfig config_;
  Buffers buffers_;
  MemoryGate decoder_memory_{config_.decoder_memory};
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<uint64_t> read_bytes_ = 0;
  std::atomic<uint64_t> waits_ = 0;
  std::atomic<Duration::rep> waited_ = 0;

  std::atomic<bool> stopping_ = false;
  Mutex postponed_mutex_;
  std::vector<std::function<void()>> postponed_
      GUARDED_BY(postponed_mutex_);  // Reads that wait for a disk to open.

  Sharded<ChunkTable> tables_;
  WriteBack write_back_{cache_, config_.memory / 2, WriteBackListener()};
  Scheduler scheduler_;
  std::unique_ptr<Unpacker> unpacker_;
  ThreadPool workers_;

  // Tidy's.
  uint64_t activity_ = 0;
  bool is_trimmed_ = false;
};

}  // namespace feedfs
