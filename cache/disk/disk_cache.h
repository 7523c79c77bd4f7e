// The persistent cache: checksummed extents, packed into segments, under one size limit that all the
// processes using its directory share. Losing or damaging any of it costs a download and nothing else.
//
// A process may have a directory open only once. It is thread-safe. Insert, Maintain, Verify and Clear may
// wait for each other and for other processes; everything else waits only for the disk.
#pragma once

#include <atomic>
#include <functional>
#include <list>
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
#include "cache/disk/eviction_queue.h"
#include "cache/disk/segment_uses.h"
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
  // For a process that takes over a mount: the limit that holds stays, and it fails as transient rather than
  // take longer to open.
  std::optional<Duration> resumes_within;
  size_t most_open_files = 256;
  std::shared_ptr<RetentionPolicy> retention = std::make_shared<RetentionPolicy>();
};

struct CacheUsage {
  uint64_t used = 0;
  uint64_t limit = 0;
  uint64_t capacity = 0;  // The limit, or less if the disk is nearly full.

  uint64_t free() const { return Excess(capacity, used); }
};

struct VerifyReport {
  uint64_t bytes = 0;
  uint64_t damaged_bytes = 0;
};

// What caching `bytes` in `objects` objects takes on disk, erring high.
constexpr uint64_t CacheFootprint(uint64_t bytes, uint64_t objects) {
  return bytes + bytes / 64 + objects * 300;
}

// How some pieces of an extent are best read: `size` bytes of `file` from `position`, into a buffer that is
// aligned to kDiskBlock if it is `direct`. The pieces then begin `skipped` bytes into that.
struct DiskRead {
  std::shared_ptr<const Fd> file;
  uint64_t position = 0;
  uint64_t size = 0;
  uint64_t skipped = 0;
  bool direct = false;
  bool once = false;  // The kernel need not keep its pages.
};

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
  // false and forgets the extent.
  bool Read(const Extent& extent, ByteRange pieces, std::span<char> buffer);
  // The quicker way, for a caller that does the reading: of `part`, which lies within the extent. Accept says
  // whether `buffer` then holds the right bytes, given the errno of that or 0. Any failure is left for Read
  // to judge.
  std::optional<DiskRead> PlanRead(const Extent& extent, ByteRange part);
  bool Accept(const Extent& extent, ByteRange part, const DiskRead& read, const char* buffer, int error);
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

  Status OpenIndex(TimePoint deadline);
  Result<bool> ApplyLimit();
  CacheUsage UsageIn(CacheIndex::Txn& txn) const;
  Victims FindVictims(CacheIndex::Txn& txn, Claim claim);
  void Evict(CacheIndex::Txn& txn, SegmentId id);
  // These count in `stored` how many they have stored, from the front.
  Status InsertInOrder(std::span<const NewExtent> extents, WallTime displace_before, size_t& stored)
      REQUIRES(writing_);
  Status InsertPinned(std::span<const NewExtent> extents, const std::shared_ptr<const PinnedRanges>& pinned,
                      WallTime displace_before, size_t& stored) REQUIRES(writing_);
  Status Append(SegmentWriter& writer, std::span<const NewExtent> extents, WallTime displace_before)
      REQUIRES(writing_);
  Status Reserve(SegmentId id, const SegmentWriter::Batch& batch, WallTime displace_before)
      REQUIRES(writing_);
  Status Publish(SegmentId id, const SegmentWriter::Batch& batch);
  std::set<SegmentId> OpenSegments() const REQUIRES(writing_);
  std::optional<TableOfContents> NextToCompact(const std::shared_ptr<const PinnedRanges>& pinned)
      REQUIRES(writing_);
  Result<bool> Compact(const std::shared_ptr<const PinnedRanges>& pinned, WallTime displace_before)
      REQUIRES(writing_);
  // Hands the index all that was found damaged, and about `most_uses` of the segments that were used.
  Status FlushUpdates(size_t most_uses) REQUIRES(writing_);
  // After a change to what `mutex_` guards. `repaired` means that the index has caught up with some of it.
  void NoteRepairs(bool repaired) REQUIRES(mutex_);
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
  SegmentUses uses_;
  std::atomic<TimePoint> last_will_read_ = TimePoint();

  Mutex mutex_;  // For the repairs that the index has yet to see. Readers take it only while there are any.
  std::atomic<bool> has_repairs_ = false;
  std::map<std::pair<SegmentId, uint64_t>, Extent> damaged_ GUARDED_BY(mutex_);  // By segment and position.
  std::set<SegmentId> lost_ GUARDED_BY(mutex_);
  std::set<ObjectId> moving_
      GUARDED_BY(mutex_);              // A compaction has taken them out, and is writing them anew.
  std::atomic<uint64_t> repairs_ = 0;  // How often those three have been handed to the index.
  TimePoint move_overdue_ GUARDED_BY(mutex_);
  Condition moved_;

  Mutex writing_;  // Taken before `mutex_`. It is let go while a batch goes to the disk, unless bytes are
                   // pinned.
  std::list<SegmentWriter> idle_writers_ GUARDED_BY(writing_);
  std::list<SegmentWriter> busy_writers_ GUARDED_BY(writing_);
  uint64_t unpublished_index_bytes_ GUARDED_BY(writing_) = 0;
  bool writes_alone_ GUARDED_BY(writing_) = false;
  EvictionQueue evictions_ GUARDED_BY(writing_);
  // With their unwanted shares, the greatest last.
  std::vector<std::pair<double, SegmentId>> to_compact_ GUARDED_BY(writing_);
  std::weak_ptr<const PinnedRanges> ranked_for_ GUARDED_BY(writing_);
  bool written_since_ranking_ GUARDED_BY(writing_) = false;
  bool has_compacted_ GUARDED_BY(writing_) = false;
};

}  // namespace feedfs
