// A segment is a file into which extents are packed, and the unit of eviction.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "cache/disk/extent.h"

namespace feedfs {

// Whom cached bytes count against.
struct CacheOwner {
  uint64_t id = 0;
  std::string name;
};

struct Segment {
  SegmentId id = 0;
  CacheOwner owner;
  uint64_t bytes = 0;  // On disk, with its table of contents, and counting what is about to be written.
  WallTime last_used = 0;
};

// What O_DIRECT needs of addresses and sizes, and what a file is taken to be rounded up to.
inline constexpr uint64_t kDiskBlock = 4 * kKiB;

}  // namespace feedfs
