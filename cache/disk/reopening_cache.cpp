#include "cache/disk/reopening_cache.h"

#include <algorithm>

#include "base/log.h"

namespace feedfs {

ReopeningCache::ReopeningCache(std::shared_ptr<DiskCache> disk, Opener reopen)
    : reopen_(std::move(reopen)),
      retention_(disk ? disk->retention() : std::make_shared<RetentionPolicy>()),
      disk_(std::move(disk)) {
  if (disk_ && reopen_) limit_ = disk_->Usage().limit;
}

std::shared_ptr<DiskCache> ReopeningCache::get() const {
  const Lock lock(mutex_);
  return disk_;
}

uint64_t ReopeningCache::damaged_extents() const {
  const Lock lock(mutex_);
  return earlier_damage_ + (disk_ ? disk_->damaged_extents() : 0);
}

void ReopeningCache::Maintain() {
  if (const std::shared_ptr<DiskCache> disk = get()) {
    disk->Maintain();
    if (!reopen_) return;
    const uint64_t limit = disk->Usage().limit;
    const Status health = disk->CheckHealth();
    if (health.ok()) return void(limit_ = limit);
    LogWarning("the cache is opened afresh, since " + health.message());
    ++times_lost_;
    pause_ = {};
    const Lock lock(mutex_);
    earlier_damage_ += disk->damaged_extents();
    closing_ = std::exchange(disk_, nullptr);
  }
  // Closing may wait for other processes, so no reader may be the one to do it.
  if (reopen_ && closing_.use_count() <= 1 && Clock::now() >= next_try_) Reopen();
}

void ReopeningCache::Reopen() {
  closing_.reset();
  Result<std::unique_ptr<DiskCache>> disk = reopen_(limit_, retention_);
  if (!disk.ok()) {
    pause_ = std::clamp<Duration>(2 * pause_, 250ms, 1min);
    next_try_ = Clock::now() + pause_;
    return;
  }
  LogInfo("the cache is in use again");
  const Lock lock(mutex_);
  disk_ = *std::move(disk);
}

}  // namespace feedfs
