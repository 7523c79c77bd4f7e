#include "prefetch/fill/key_ranges.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr uint64_t kMostRanges = 64;
constexpr uint64_t kShortestRange = 1024;

}  // namespace

std::deque<KeyRange> RangesOf(const FillRequest& request) {
  const Entry& top = request.scope.top;
  const uint64_t size = top.end - top.id;
  const uint64_t count = request.spread ? std::clamp<uint64_t>(size / kShortestRange, 1, kMostRanges) : 1;
  const uint64_t skipped = top.Contains(request.start) ? (request.start - top.id) / count : 0;
  std::deque<KeyRange> ranges;
  for (uint64_t i = 0; i < count; ++i) {
    const EntryId begin = top.id + size * i / count;
    const EntryId end = top.id + size * (i + 1) / count;
    ranges.push_back({begin, end, std::min(begin + skipped, end - 1), end - begin});
  }
  return ranges;
}

}  // namespace feedfs
