// Where eviction is decided: which segments make way for a dataset's new bytes, and which bytes are pinned.
//
// An epoch reads everything once, so the byte used longest ago is no less likely to be needed soon than the
// one just read. Evicting it, as LRU does, leaves a cache of a quarter of the data with 3% hits, where
// keeping any fixed quarter gives 25%. So a dataset displaces its own bytes only by what prefetch/retention/
// has told the policy, and when nothing can make way the new bytes are not kept. In order, these go:
//  1. The dataset's segments of which less than half will be read soon, the least needed first.
//  2. Oldest first: the segments of datasets that are not in use, and the dataset's own stale ones.
//  3. Those of another dataset in use, for as long as it would still hold more than this one.
// For pinned bytes, the DiskCache then compacts the dataset's segments, dropping what is not pinned.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/sharded.h"
#include "cache/disk/pinned_ranges.h"
#include "cache/disk/segment.h"

namespace feedfs {

// By segment: how much of it will be read soon. Nothing is known of the others.
using UpcomingBytes = std::map<SegmentId, uint64_t>;

// A dataset's request for room.
struct Claim {
  uint64_t dataset = 0;
  uint64_t bytes = 0;
  // Its own segments that were last used before this may go, whatever else the policy knows.
  WallTime displace_before = 0;
  WallTime now = 0;
  std::set<SegmentId> open_segments;  // They are being written, and stay.
};

struct Victims {
  std::vector<SegmentId> segments;
  uint64_t bytes = 0;  // Less than was claimed if no more may go.
  size_t considered = 0;
};

// One for each mount. Thread-safe.
class RetentionPolicy {
 public:
  // The dataset's bytes that were last used before `time` are stale.
  void SetStaleBefore(WallTime time) {
    stale_before_ = time;
    ++version_;
  }
  // It holds until the next call, unless another mount is using the dataset too.
  void SetUpcoming(UpcomingBytes upcoming);
  // More has been written to it since it was surveyed.
  void ForgetUpcoming(SegmentId segment);
  // These bytes displace the dataset's others. They replace what `owner` pinned before, and may be null.
  void Pin(const void* owner, std::shared_ptr<const PinnedRanges> ranges);

  // Of all owners together; null if there are none. A claim that displaces more than stale bytes, as a
  // warm's does, is not held to them.
  std::shared_ptr<const PinnedRanges> Pinned(WallTime displace_before = 0) const;
  // Changes when ChooseVictims has been told something new.
  uint64_t version() const { return version_; }
  Victims ChooseVictims(std::vector<Segment> segments, const Claim& claim,
                        const std::function<bool(uint64_t dataset)>& is_mounted_by_others) const;

 private:
  std::atomic<WallTime> stale_before_ = 0;
  std::atomic<uint64_t> version_ = 0;
  Mutex owners_mutex_;  // No reader takes it.
  std::map<const void*, std::shared_ptr<const PinnedRanges>> by_owner_ GUARDED_BY(owners_mutex_);
  Replicated<const PinnedRanges> pinned_;
  mutable Mutex mutex_;
  UpcomingBytes upcoming_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
