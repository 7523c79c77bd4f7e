#include "cache/disk/retention_policy.h"

#include <algorithm>

namespace feedfs {
namespace {

// A mount that nobody has read through for this long does not count as in use.
constexpr WallTime kIdleMount = std::chrono::milliseconds(1h).count();

struct Holding {
  uint64_t bytes = 0;
  WallTime last_used = 0;
  bool in_use = false;
};

}  // namespace

void RetentionPolicy::SetUpcoming(UpcomingBytes upcoming) {
  const Lock lock(mutex_);
  upcoming_.swap(upcoming);
  ++version_;
}

void RetentionPolicy::ForgetUpcoming(SegmentId segment) {
  const Lock lock(mutex_);
  upcoming_.erase(segment);
}

void RetentionPolicy::Pin(const void* owner, std::shared_ptr<const PinnedRanges> ranges) {
  const Lock one_at_a_time(owners_mutex_);
  by_owner_.erase(owner);
  if (ranges) by_owner_[owner] = ranges;
  if (by_owner_.size() > (ranges ? 1 : 0)) {
    std::vector<PinnedRanges::Part> parts;
    for (const auto& [whose, each] : by_owner_) std::ranges::copy(each->parts(), std::back_inserter(parts));
    ranges = std::make_shared<const PinnedRanges>(std::move(parts));
  }
  pinned_.Set(ranges);
}

std::shared_ptr<const PinnedRanges> RetentionPolicy::Pinned(WallTime displace_before) const {
  return displace_before > stale_before_ ? nullptr : pinned_.get();
}

Victims RetentionPolicy::ChooseVictims(
    std::vector<Segment> segments, const Claim& claim,
    const std::function<bool(uint64_t dataset)>& is_mounted_by_others) const {
  Lock lock(mutex_);
  const UpcomingBytes upcoming = upcoming_;
  lock.unlock();
  const bool follows_upcoming = !upcoming.empty() && !is_mounted_by_others(claim.dataset);
  // 1 for a segment that is not to go by its next use.
  const auto needed_share = [&](const Segment& segment) {
    const auto found =
        follows_upcoming && segment.owner.id == claim.dataset ? upcoming.find(segment.id) : upcoming.end();
    if (found == upcoming.end() || 2 * found->second >= segment.bytes) return 1.0;
    return static_cast<double>(found->second) / static_cast<double>(segment.bytes);
  };
  const auto own_may_go = [&](const Segment& segment) {
    const auto found = upcoming.find(segment.id);
    const bool stale = segment.last_used < stale_before_ && (found == upcoming.end() || found->second == 0);
    return !claim.open_segments.contains(segment.id) &&
           (stale || needed_share(segment) < 1 || segment.last_used < claim.displace_before);
  };
  std::ranges::sort(segments, {}, [&](const Segment& segment) {
    return std::pair(needed_share(segment), segment.last_used);
  });

  std::map<uint64_t, Holding> holdings;
  for (const Segment& segment : segments) {
    holdings[segment.owner.id].bytes += segment.bytes;
    holdings[segment.owner.id].last_used = segment.last_used;
  }
  for (auto& [dataset, holding] : holdings)
    holding.in_use = claim.now - holding.last_used < kIdleMount && is_mounted_by_others(dataset);

  Victims victims{.considered = segments.size()};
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
    return &holding == &own ? own_may_go(segment) : !holding.in_use;
  });
  take_where([&](const Segment& segment, const Holding& holding) {
    return &holding != &own && holding.in_use && holding.bytes >= own.bytes + 2 * segment.bytes;
  });
  return victims;
}

}  // namespace feedfs
