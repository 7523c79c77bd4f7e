// What the SharedCache knows of a read and of a block. Private to it.
#pragma once

#include <vector>

#include "cache/shared/shared_cache.h"

namespace feedfs {

// One read. One thread has it at a time.
struct SharedCache::Job {
  const ObjectRef object;
  const SharedEntry entry;
  const std::string key;
  const std::shared_ptr<ReadSink> sink;
  ByteRange rest;
  int looks = 0;
  std::optional<TimePoint> claim_seen_at;
};

// One that this machine is getting from the origin, or writing.
struct SharedCache::Block {
  const SharedEntry entry;
  const std::string key;
  bool overwrite = false;  // Its key holds a claim or damage.
  bool arrived = false;
  std::vector<JobPtr> joined;  // Besides the one that started it.
  std::string bytes;           // The download's until it has arrived, and constant after.
};

}  // namespace feedfs
