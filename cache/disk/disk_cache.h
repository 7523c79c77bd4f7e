// The persistent cache: checksummed extents, packed into segments, under one size limit that all the
// processes using its directory share. Losing or damaging any of it costs a download and nothing else.
//
// A process may have a directory open only once. Inserting, Maintain, Verify and Clear may wait for other
// processes and are for one thread at a time; everything else is thread-safe and waits only for the disk.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "cache/disk/cache_index.h"
#include "cache/disk/cache_locks.h"
#include "cache/disk/retention_policy.h"
#include "cache/disk/segment_writer.h"

namespace feedfs {

struct DiskCacheOptions {
  std::string directory;
  // The dataset that a mount serves. None to look after the cache without using it: the limit is left alone.
  std::optional<CacheOwner> dataset;
  // Becomes the limit of all running mounts. Without it theirs holds, or else half of the disk's free space.
  std::optional<uint64_t> limit;
  // Space that lies beside the cache and counts against its limit, up to a quarter of it.
  uint64_t other_bytes = 0;
  std::shared_ptr<RetentionPolicy> retention = std::make_shared<RetentionPolicy>();
};

struct CacheUsage {
  uint64_t used = 0;
  uint64_t limit = 0;
  uint64_t capacity = 0;  // The limit, or less if the disk is nearly full.
};

struct VerifyReport {
  uint64_t bytes = 0;
  uint64_t damaged_bytes = 0;
};

// What caching `bytes` in `objects` objects takes on disk, erring high.
constexpr uint64_t CacheFootprint(uint64_t bytes, uint64_t objects) {
  return bytes + bytes / 64 + objects * 300;
}

class DiskCache {
 public:
  static Result<std::unique_ptr<DiskCache>> Open(DiskCacheOptions options);
  ~DiskCache();

  // The extents that overlap `range`, in order. It waits for an object that is being moved to make room,
  // though not for long.
  std::vector<Extent> Find(const ObjectId& object, ByteRange range);
  // Tells eviction that these are being read, or are about to be.
  void MarkUsed(std::span<const Extent> extents);
  // Fills `buffer` with `pieces`, which came from extent.PiecesAround(). If they are damaged or gone, returns
  // false and forgets the extent. `wanted` is how much of them the caller is after.
  bool Read(const Extent& extent, ByteRange pieces, std::span<char> buffer, uint64_t wanted = UINT64_MAX);
  // Starts the disk on what `extent` has of `range`, which is about to be read.
  void WillRead(const Extent& extent, ByteRange range);

  // Stores as many of `extents` as the RetentionPolicy finds room for, the pinned ones first, and says which
  // in `stored`. kNoSpace means that the cache or the disk is full. `displace_before` is as in Claim.
  Status Insert(std::span<const NewExtent> extents, WallTime displace_before, std::vector<bool>& stored);
  // Whether the dataset's other bytes do make way for pinned ones.
  bool MayCompact() const;
  // How many bytes could be inserted.
  uint64_t Room(WallTime displace_before);
  // The footprint that the dataset can have beside others.
  uint64_t Share();
  const std::shared_ptr<RetentionPolicy>& retention() const { return options_.retention; }
  // Records what was used and what was found damaged. To be called about once a second.
  void Maintain();

  // Fails once the index is damaged or gone. Only closing the cache and opening it again mends that.
  Status CheckHealth() const;

  CacheUsage Usage();
  std::vector<Segment> Segments();
  uint64_t damaged_extents() const { return damaged_extents_; }
  // Reads and checks everything, and drops what fails.
  Result<VerifyReport> Verify(const std::function<void(const VerifyReport&)>& progress);
  // Removes the segments that `chosen` picks, and returns their size.
  Result<uint64_t> Clear(const std::function<bool(const Segment&)>& chosen);

 private:
  class Move;

  DiskCache(DiskCacheOptions options, Fd directory, CacheLocks locks);

  Status OpenIndex();
  bool ReadDirectly(SegmentId segment, uint64_t position, std::span<char> buffer);
  Result<bool> ApplyLimit();
  CacheUsage UsageIn(CacheIndex::Txn& txn) const;
  Victims FindVictims(CacheIndex::Txn& txn, Claim claim);
  // These count in `stored` how many they have stored, from the front.
  Status InsertInOrder(std::span<const NewExtent> extents, WallTime displace_before, size_t& stored);
  Status InsertPinned(std::span<const NewExtent> extents, const std::shared_ptr<const PinnedRanges>& pinned,
                      WallTime displace_before, size_t& stored);
  void Evict(CacheIndex::Txn& txn, SegmentId id);
  Status Append(std::span<const NewExtent> extents, WallTime displace_before);
  Status Reserve(const SegmentWriter::Batch& batch, WallTime displace_before);
  Status Publish(const SegmentWriter::Batch& batch);
  std::optional<TableOfContents> NextToCompact(const std::shared_ptr<const PinnedRanges>& pinned);
  Result<bool> Compact(const std::shared_ptr<const PinnedRanges>& pinned, WallTime displace_before);
  Status FlushUpdates();
  Status Checked(Status status);

  const DiskCacheOptions options_;
  // Every path leads through this, so a cache that is deleted and made anew by others is not meddled with.
  const Fd directory_;
  const std::string index_path_;
  const CacheLocks locks_;
  SegmentFiles files_;
  std::optional<CacheIndex> index_;
  std::atomic<bool> index_suspect_ = false;
  std::atomic<uint64_t> damaged_extents_ = 0;
  std::atomic<bool> has_direct_io_ = true;
  std::atomic<TimePoint> last_will_read_ = TimePoint();

  Mutex mutex_;  // For the updates that readers leave pending for the writing thread.
  std::map<SegmentId, WallTime> used_ GUARDED_BY(mutex_);
  std::map<std::pair<SegmentId, uint64_t>, Extent> damaged_ GUARDED_BY(mutex_);  // By segment and position.
  std::set<SegmentId> lost_ GUARDED_BY(mutex_);
  std::set<ObjectId> moving_
      GUARDED_BY(mutex_);              // A compaction has taken them out, and is writing them anew.
  std::atomic<uint64_t> repairs_ = 0;  // How often those three have been handed to the index.
  TimePoint move_overdue_ GUARDED_BY(mutex_);
  std::condition_variable moved_;

  // The writing thread's.
  std::optional<SegmentWriter> writer_;
  std::vector<std::pair<double, SegmentId>> to_compact_;  // With their unwanted shares, the greatest last.
  std::weak_ptr<const PinnedRanges> ranked_for_;
  bool written_since_ranking_ = false;
  bool has_compacted_ = false;
};

}  // namespace feedfs
