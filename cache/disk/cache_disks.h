// A mount's disk caches, one for each --cache-dir, as if they were one. Each is whole in itself, and any may
// hold any bytes: they are written where there is room and least to wait for, and looked for everywhere.
//
// One that has been deleted or damaged, or could not be opened, is opened again. Meanwhile the others serve,
// or the source.
#pragma once

#include <algorithm>
#include <deque>

#include "base/sharded.h"
#include "cache/disk/disk_cache.h"

namespace feedfs {

struct CacheDisk {
  // Either may be null.
  std::shared_ptr<DiskCache> cache;
  // Is given the limit that the lost cache had, if there was one, and the policy, which stays.
  std::function<Result<std::unique_ptr<DiskCache>>(std::optional<uint64_t> limit,
                                                   std::shared_ptr<RetentionPolicy>)>
      reopen;
};

// Thread-safe, but Maintain is for one thread.
class CacheDisks {
 public:
  // Those that are open have the same RetentionPolicy.
  explicit CacheDisks(std::vector<CacheDisk> disks);

  size_t size() const { return disks_.size(); }
  bool HasAny() const { return open_ > 0; }
  // Whether one that is closed is expected to be open soon.
  bool IsReopening() const {
    return std::ranges::any_of(disks_, [](const Disk& disk) { return disk.is_reopening.load(); });
  }
  // Visits those that are open, as long as `visit` returns true. They are to be held only briefly.
  void ForEach(const std::invocable<const std::shared_ptr<DiskCache>&> auto& visit) const {
    for (const Disk& disk : disks_) {
      if (const std::shared_ptr<DiskCache> cache = disk.cache.get(); cache && !visit(cache)) return;
    }
  }
  // To be called about once a second.
  void Maintain();
  RetentionPolicy& retention() const { return *retention_; }

  // As the DiskCache's, over all that are open.
  Status Insert(std::span<const NewExtent> extents, WallTime displace_before, std::vector<bool>& stored);
  CacheUsage Usage() const;
  uint64_t Room(WallTime displace_before = 0) const;
  uint64_t Share() const;
  bool MayCompact() const;
  std::vector<Segment> Segments() const;
  // In the order of their beginnings.
  std::vector<Extent> Find(const ObjectId& object, ByteRange range) const;
  uint64_t damaged_extents() const;

  bool IsNearlyFull() const;
  uint64_t times_lost() const { return times_lost_; }

 private:
  struct Disk {
    Replicated<DiskCache> cache;
    std::atomic<int> writers = 0;
    std::atomic<bool> is_reopening = false;

    // Maintain's.
    decltype(CacheDisk::reopen) reopen;
    std::shared_ptr<DiskCache> closing;  // Until readers have let go of it.
    std::optional<uint64_t> limit;
    TimePoint next_try;
    Duration pause{};
  };

  uint64_t Sum(const std::function<uint64_t(DiskCache&)>& of) const;
  void Maintain(Disk& disk);
  void Reopen(Disk& disk);

  std::deque<Disk> disks_;
  std::shared_ptr<RetentionPolicy> retention_ = std::make_shared<RetentionPolicy>();
  std::atomic<size_t> open_ = 0;
  std::atomic<size_t> turn_ = 0;
  std::atomic<uint64_t> earlier_damage_ = 0;
  std::atomic<uint64_t> times_lost_ = 0;
};

inline Status NoDiskCache() { return NoSpaceError("there is no disk cache"); }

}  // namespace feedfs
