#include "cache/disk/cache_disks.h"

#include <algorithm>

#include "base/log.h"

namespace feedfs {
namespace {

constexpr Duration kLongestPause = 1min;

}  // namespace

CacheDisks::CacheDisks(std::vector<CacheDisk> disks) {
  for (auto& [cache, reopen] : disks) {
    Disk& disk = disks_.emplace_back();
    disk.reopen = std::move(reopen);
    disk.is_reopening = !cache && disk.reopen;
    if (!cache) continue;
    disk.cache.Set(cache);
    if (disk.reopen) disk.limit = cache->Usage().limit;
    retention_ = cache->retention();
    ++open_;
  }
}

Status CacheDisks::Insert(std::span<const NewExtent> extents, WallTime displace_before,
                          std::vector<bool>& stored) {
  uint64_t bytes = 0;
  for (const NewExtent& extent : extents) bytes += extent.bytes.size();
  struct Choice {
    std::pair<bool, int> cost;  // Whether it has to evict, and how many write to it.
    Disk* disk;
    std::shared_ptr<DiskCache> cache;
  };
  std::vector<Choice> choices;
  for (size_t i = 0, first = turn_++; i < disks_.size(); ++i) {
    Disk& disk = disks_[(first + i) % disks_.size()];
    const std::shared_ptr<DiskCache> cache = disk.cache.get();
    if (!cache) continue;
    const bool is_full = disks_.size() > 1 && cache->Usage().free() < CacheFootprint(bytes, extents.size());
    choices.push_back({{is_full, disk.writers}, &disk, cache});
  }
  std::ranges::stable_sort(choices, {}, &Choice::cost);

  stored.assign(extents.size(), false);
  Status status = NoDiskCache();
  for (auto choice = choices.begin(); choice != choices.end() && !status.ok(); ++choice) {
    std::vector<NewExtent> rest;
    for (size_t i = 0; i < extents.size(); ++i) {
      if (!stored[i]) rest.push_back(extents[i]);
    }
    std::vector<bool> taken;
    ++choice->disk->writers;
    status = choice->cache->Insert(rest, displace_before, taken);
    --choice->disk->writers;
    for (size_t i = 0, next = 0; i < extents.size(); ++i) stored[i] = stored[i] || taken[next++];
  }
  return status;
}

uint64_t CacheDisks::Sum(const std::function<uint64_t(DiskCache&)>& of) const {
  uint64_t sum = 0;
  ForEach([&](const auto& cache) {
    sum += of(*cache);
    return true;
  });
  return sum;
}

CacheUsage CacheDisks::Usage() const {
  CacheUsage all;
  ForEach([&](const auto& cache) {
    const CacheUsage one = cache->Usage();
    all = {all.used + one.used, all.limit + one.limit, all.capacity + one.capacity};
    return true;
  });
  return all;
}

uint64_t CacheDisks::Room(WallTime displace_before) const {
  return Sum([&](DiskCache& cache) { return cache.Room(displace_before); });
}
uint64_t CacheDisks::Share() const { return Sum(&DiskCache::Share); }
bool CacheDisks::MayCompact() const { return HasAny() && Sum(&DiskCache::MayCompact) >= open_; }
uint64_t CacheDisks::damaged_extents() const { return earlier_damage_ + Sum(&DiskCache::damaged_extents); }

bool CacheDisks::IsNearlyFull() const {
  const CacheUsage usage = Usage();
  return usage.free() < usage.capacity / 8 && Room() < usage.capacity / 8;
}

std::vector<Segment> CacheDisks::Segments() const {
  std::vector<Segment> segments;
  ForEach([&](const auto& cache) {
    std::ranges::move(cache->Segments(), std::back_inserter(segments));
    return true;
  });
  return segments;
}

std::vector<Extent> CacheDisks::Find(const ObjectId& object, ByteRange range) const {
  std::vector<Extent> extents;
  ForEach([&](const auto& cache) {
    std::ranges::move(cache->Find(object, range), std::back_inserter(extents));
    return true;
  });
  std::ranges::sort(extents, {}, [](const Extent& extent) { return extent.range.begin; });
  return extents;
}

void CacheDisks::Maintain() {
  for (Disk& disk : disks_) Maintain(disk);
}

void CacheDisks::Maintain(Disk& disk) {
  if (std::shared_ptr<DiskCache> cache = disk.cache.get()) {
    cache->Maintain();
    if (!disk.reopen) return;
    const uint64_t limit = cache->Usage().limit;
    const Status health = cache->CheckHealth();
    if (health.ok()) return void(disk.limit = limit);
    LogWarning("the cache is opened afresh, since " + health.message());
    ++times_lost_;
    --open_;
    disk.pause = {};
    disk.is_reopening = true;
    disk.cache.Set(nullptr);
    earlier_damage_ += cache->damaged_extents();
    disk.closing = std::move(cache);
  }
  // Closing may wait for other processes, so no reader may be the one to do it.
  if (disk.reopen && disk.closing.use_count() <= 1 && Clock::now() >= disk.next_try) Reopen(disk);
}

void CacheDisks::Reopen(Disk& disk) {
  disk.closing.reset();
  Result<std::unique_ptr<DiskCache>> cache = disk.reopen(disk.limit, retention_);
  if (!cache.ok()) {
    disk.pause = std::clamp<Duration>(2 * disk.pause, 250ms, kLongestPause);
    disk.is_reopening = cache.status().transient() && disk.pause < kLongestPause;
    disk.next_try = Clock::now() + disk.pause;
    return;
  }
  LogInfo("the cache is in use again");
  disk.cache.Set(*std::move(cache));
  ++open_;
  disk.is_reopening = false;
}

}  // namespace feedfs
