// Decides which segments make way for a dataset's new bytes.
//
// An epoch reads everything once, so the byte used longest ago is no less likely to be needed soon than the
// one just read. Evicting it, as LRU does, leaves a cache of a quarter of the data with 3% hits, where
// keeping any fixed quarter gives 25%. So a dataset never displaces its own bytes unless the layer above says
// that they have gone out of use, and when nothing can make way the new bytes are simply not kept. In order,
// these go:
//  1. Oldest first: the segments of datasets that are not in use, and the claimant's own stale ones.
//  2. Those of another dataset in use, for as long as it would still hold more than the claimant.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "cache/disk/segment.h"

namespace feedfs {

// By segment: how much of it will be read soon. Nothing is known of the others.
using UpcomingBytes = std::map<SegmentId, uint64_t>;

// Makes the segments of `dataset` that are less than half due look stale, and the least due the stalest.
void AgeSpareSegments(std::vector<Segment>& segments, uint64_t dataset, const UpcomingBytes& due);

struct Claim {
  uint64_t dataset = 0;
  uint64_t bytes = 0;
  WallTime stale_before = 0;  // Its own segments that were last used before this may go.
  WallTime now = 0;
};

struct Victims {
  std::vector<SegmentId> segments;
  uint64_t bytes = 0;  // Less than was claimed if no more may go.
};

Victims ChooseVictims(std::vector<Segment> segments, const Claim& claim,
                      const std::function<bool(uint64_t dataset)>& is_mounted);

}  // namespace feedfs
