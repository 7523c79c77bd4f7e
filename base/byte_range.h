// A half-open range of offsets.
#pragma once

#include <algorithm>
#include <cstdint>

namespace feedfs {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool Contains(ByteRange other) const { return begin <= other.begin && other.end <= end; }
  ByteRange Intersect(ByteRange other) const {
    const uint64_t from = std::max(begin, other.begin);
    return {from, std::max(from, std::min(end, other.end))};
  }
  bool operator==(const ByteRange&) const = default;
};

}  // namespace feedfs
