#include "cache/disk/retention_policy.h"

#include <algorithm>
#include <map>

namespace feedfs {
namespace {

// A mount that nobody has read through for this long does not count as in use.
constexpr WallTime kIdleMount = std::chrono::milliseconds(std::chrono::hours(1)).count();

struct Holding {
  uint64_t bytes = 0;
  WallTime last_used = 0;
  bool in_use = false;
};

}  // namespace

void AgeSpareSegments(std::vector<Segment>& segments, uint64_t dataset, const UpcomingBytes& due) {
  for (Segment& segment : segments) {
    const auto found = due.find(segment.id);
    if (segment.owner.id != dataset || found == due.end() || 2 * found->second >= segment.bytes) continue;
    segment.last_used = static_cast<WallTime>(1000 * found->second / segment.bytes);
  }
}

Victims ChooseVictims(std::vector<Segment> segments, const Claim& claim,
                      const std::function<bool(uint64_t dataset)>& is_mounted) {
  std::ranges::sort(segments, {}, &Segment::last_used);
  std::map<uint64_t, Holding> holdings;
  for (const Segment& segment : segments) {
    holdings[segment.owner.id].bytes += segment.bytes;
    holdings[segment.owner.id].last_used = segment.last_used;
  }
  for (auto& [dataset, holding] : holdings) {
    holding.in_use = claim.now - holding.last_used < kIdleMount && is_mounted(dataset);
  }

  Victims victims;
  Holding& own = holdings[claim.dataset];
  const auto take_where = [&](const auto& may_go) {
    for (const Segment& segment : segments) {
      if (victims.bytes >= claim.bytes) return;
      Holding& holding = holdings[segment.owner.id];
      if (!may_go(segment, holding)) continue;
      victims.segments.push_back(segment.id);
      victims.bytes += segment.bytes;
      holding.bytes -= segment.bytes;
      own.bytes += segment.bytes;
    }
  };
  take_where([&](const Segment& segment, const Holding& holding) {
    return &holding == &own ? segment.last_used < claim.stale_before : !holding.in_use;
  });
  take_where([&](const Segment& segment, const Holding& holding) {
    return &holding != &own && holding.in_use && holding.bytes >= own.bytes + 2 * segment.bytes;
  });
  return victims;
}

}  // namespace feedfs
