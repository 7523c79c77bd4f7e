// When this process last used each segment, until the index has been told.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/sharded.h"
#include "cache/disk/segment.h"

namespace feedfs {

// Thread-safe, but Next and Forget are for one thread at a time.
class SegmentUses {
 public:
  using Use = std::pair<SegmentId, WallTime>;

  void Note(SegmentId id, WallTime time) {
    Shard& shard = shards_.For(id);
    const Lock lock(shard.mutex);
    shard.times[id] = time;
  }
  // 0 if there is no news of it.
  WallTime Of(SegmentId id) {
    Shard& shard = shards_.For(id);
    const Lock lock(shard.mutex);
    const auto found = shard.times.find(id);
    return found == shard.times.end() ? 0 : found->second;
  }
  // All of them, or at least `enough`, and others each time.
  std::vector<Use> Next(size_t enough) {
    std::vector<Use> uses;
    for (size_t i = 0; i < shards_.size() && uses.size() < enough; ++i) {
      Shard& shard = shards_.For(turn_++);
      const Lock lock(shard.mutex);
      uses.insert(uses.end(), shard.times.begin(), shard.times.end());
    }
    return uses;
  }
  // Unless they have been used again.
  void Forget(const std::vector<Use>& uses) {
    for (const auto& [id, time] : uses) {
      Shard& shard = shards_.For(id);
      const Lock lock(shard.mutex);
      if (shard.times[id] <= time) shard.times.erase(id);
    }
  }

 private:
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    std::unordered_map<SegmentId, WallTime> times GUARDED_BY(mutex);
  };

  Sharded<Shard> shards_;
  size_t turn_ = 0;
};

}  // namespace feedfs
