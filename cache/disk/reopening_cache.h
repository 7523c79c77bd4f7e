// Holds a mount's disk cache, and opens it again when it has been deleted or damaged, or could not be opened.
// Meanwhile there is none, and reads are served from the source.
#pragma once

#include "base/mutex.h"
#include "cache/disk/disk_cache.h"

namespace feedfs {

// Maintain is for the thread that writes to the cache. The rest is thread-safe.
class ReopeningCache {
 public:
  // Is given the limit that the lost cache had, if there was one, and the policy, which stays.
  using Opener = std::function<Result<std::unique_ptr<DiskCache>>(std::optional<uint64_t> limit,
                                                                  std::shared_ptr<RetentionPolicy>)>;

  // Either may be null.
  ReopeningCache(std::shared_ptr<DiskCache> disk, Opener reopen);

  // Null while there is none. It is to be held only briefly.
  std::shared_ptr<DiskCache> get() const;
  // To be called about once a second.
  void Maintain();

  RetentionPolicy& retention() const { return *retention_; }

  // As the DiskCache's, or nothing while there is none.
  CacheUsage Usage() const { return Ask(&DiskCache::Usage); }
  uint64_t Room(WallTime displace_before = 0) const { return Ask(&DiskCache::Room, displace_before); }
  uint64_t Share() const { return Ask(&DiskCache::Share); }
  bool MayCompact() const { return Ask(&DiskCache::MayCompact); }
  std::vector<Segment> Segments() const { return Ask(&DiskCache::Segments); }
  std::vector<Extent> Find(const ObjectId& object, ByteRange range) const {
    return Ask(&DiskCache::Find, object, range);
  }
  bool IsNearlyFull() const { return Room() < Usage().capacity / 8; }
  uint64_t damaged_extents() const;
  uint64_t times_lost() const { return times_lost_; }

 private:
  template <typename Method, typename... Arguments>
  std::invoke_result_t<Method, DiskCache&, Arguments...> Ask(Method method,
                                                             const Arguments&... arguments) const {
    if (const std::shared_ptr<DiskCache> disk = get()) return std::invoke(method, *disk, arguments...);
    return {};
  }
  void Reopen();

  const Opener reopen_;
  const std::shared_ptr<RetentionPolicy> retention_;
  mutable Mutex mutex_;
  std::shared_ptr<DiskCache> disk_ GUARDED_BY(mutex_);
  uint64_t earlier_damage_ GUARDED_BY(mutex_) = 0;
  std::atomic<uint64_t> times_lost_ = 0;

  std::shared_ptr<DiskCache> closing_;  // Until readers have let go of it.
  std::optional<uint64_t> limit_;
  TimePoint next_try_;
  Duration pause_{};
};

}  // namespace feedfs
