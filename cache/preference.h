// The bytes of a dataset that matter most, when not all of it fits the cache.
#pragma once

#include <vector>

#include "cache/extent.h"

namespace feedfs {

// Immutable.
class Preference {
 public:
  struct Part {
    ObjectId object;
    ByteRange range;
  };

  explicit Preference(std::vector<Part> parts);
  // Whether any of `range` is among them.
  bool Wants(const ObjectId& object, ByteRange range) const;

 private:
  std::vector<Part> parts_;  // In order, and apart.
};

}  // namespace feedfs
