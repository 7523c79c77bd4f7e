// The bytes of a dataset that matter most, when not all of it fits the cache.
#pragma once

#include <vector>

#include "cache/disk/extent.h"

namespace feedfs {

// Immutable.
class PinnedRanges {
 public:
  struct Part {
    ObjectId object;
    ByteRange range;
  };

  explicit PinnedRanges(std::vector<Part> parts);
  // In order, and apart.
  const std::vector<Part>& parts() const { return parts_; }
  // What it wants of `range`.
  std::vector<ByteRange> Within(const ObjectId& object, ByteRange range) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace feedfs
