#include "cache/disk/pinned_ranges.h"

#include <algorithm>

namespace feedfs {

PinnedRanges::PinnedRanges(std::vector<Part> parts) {
  std::ranges::sort(parts, {}, [](const Part& part) { return std::pair(part.object, part.range.begin); });
  for (const Part& part : parts) {
    if (!parts_.empty() && parts_.back().object == part.object &&
        parts_.back().range.end >= part.range.begin) {
      parts_.back().range.end = std::max(parts_.back().range.end, part.range.end);
    } else if (!part.range.empty()) {
      parts_.push_back(part);
    }
  }
}

std::vector<ByteRange> PinnedRanges::Within(const ObjectId& object, ByteRange range) const {
  std::vector<ByteRange> wanted;
  auto next = std::ranges::upper_bound(parts_, std::pair(object, range.begin), {}, [](const Part& part) {
    return std::pair(part.object, part.range.end);
  });
  for (; next != parts_.end() && next->object == object && next->range.begin < range.end; ++next)
    wanted.push_back(range.Intersect(next->range));
  return wanted;
}

}  // namespace feedfs
