#include "prefetch/fill/nearby_ranges.h"

#include <algorithm>
#include <utility>

#include "base/units.h"

namespace feedfs {
namespace {

// A tar's padding, a pax header and a folder's entry take less than this.
constexpr uint64_t kAlwaysBridged = 4 * kKiB;
constexpr uint64_t kWidestBridged = 64 * kKiB;

std::vector<ByteRange> Merge(std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<ByteRange> merged;
  for (const ByteRange range : ranges) {
    const uint64_t bridged = std::clamp(range.size() / 4, kAlwaysBridged, kWidestBridged);
    if (merged.empty() || range.begin > merged.back().end + bridged) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  return merged;
}

}  // namespace

void NearbyRanges::Add(const ObjectRef& object, ByteRange range) {
  if (range.empty()) return;
  const auto key = std::tie(object.source, object.key, object.version);
  auto place = objects_.find(key);
  if (place == objects_.end()) place = objects_.emplace(key, InObject{object}).first;
  place->second.ranges.push_back(range);
}

std::vector<NearbyRanges::InObject> NearbyRanges::Take() {
  std::vector<InObject> all;
  for (auto& [key, in_object] : std::exchange(objects_, {}))
    all.push_back({std::move(in_object.object), Merge(std::move(in_object.ranges))});
  return all;
}

}  // namespace feedfs
