#include "cache/disk/eviction_queue.h"

namespace feedfs {
namespace {

// Other mounts come and go meanwhile.
constexpr WallTime kLongestUse = std::chrono::milliseconds(30s).count();

std::optional<std::vector<SegmentId>> TakeFront(std::deque<SegmentId>& segments, uint64_t bytes,
                                                const std::function<uint64_t(SegmentId)>& size_of) {
  std::vector<SegmentId> taken;
  for (uint64_t found = 0; found < bytes; segments.pop_front()) {
    if (segments.empty()) {
      segments.assign(taken.begin(), taken.end());
      return std::nullopt;
    }
    const uint64_t size = size_of(segments.front());
    if (size > 0) taken.push_back(segments.front());
    found += size;
  }
  return taken;
}

}  // namespace

std::optional<std::vector<SegmentId>> EvictionQueue::Take(uint64_t bytes, Terms terms, const Cache& cache) {
  const WallTime now = WallNow();
  std::erase_if(rankings_, [&](const auto& item) {
    return item.second.uses_left == 0 || now - item.second.made_at > kLongestUse;
  });
  Ranking& ranking = rankings_[terms];
  if (ranking.uses_left > 0) {
    --ranking.uses_left;
    auto taken = TakeFront(ranking.segments, bytes,
                           [&](SegmentId id) { return cache.size_if_unused(id, ranking.made_at); });
    if (taken || ranking.has_all) return taken;
  }
  const uint64_t wanted = bytes + cache.bytes / kSegmentsPerBatch;
  const Victims victims = cache.rank(wanted);
  ranking = {{victims.segments.begin(), victims.segments.end()},
             victims.bytes < wanted,
             victims.considered / kSegmentsPerBatch,
             now};
  return TakeFront(ranking.segments, bytes,
                   [&](SegmentId id) { return cache.size_if_unused(id, INT64_MAX); });
}

}  // namespace feedfs
