// Keeps the cost of making room from growing with the cache. Ranking the segments takes a look at all of
// them, so one ranking serves a batch for each 256 that there are. A small cache is thus ranked every time.
#pragma once

#include <deque>

#include "cache/disk/retention_policy.h"

namespace feedfs {

// Not thread-safe.
class EvictionQueue {
 public:
  static constexpr size_t kSegmentsPerBatch = 256;

  // What a ranking is good for: RetentionPolicy::version, and Claim::displace_before.
  using Terms = std::pair<uint64_t, WallTime>;
  struct Cache {
    // All that may go for `bytes`, from a look at every segment.
    std::function<Victims(uint64_t bytes)> rank;
    // The size of a segment, if it is still there and has not been used since `time`. Otherwise 0.
    std::function<uint64_t(SegmentId id, WallTime time)> size_if_unused;
    uint64_t bytes = 0;  // Of all segments.
  };
  // The segments that make way for `bytes`, which the caller evicts. None if there are not enough.
  std::optional<std::vector<SegmentId>> Take(uint64_t bytes, Terms terms, const Cache& cache);

 private:
  struct Ranking {
    std::deque<SegmentId> segments;
    bool has_all = false;  // It holds every segment that may be evicted.
    size_t uses_left = 0;
    WallTime made_at = 0;
  };

  std::map<Terms, Ranking> rankings_;
};

}  // namespace feedfs
