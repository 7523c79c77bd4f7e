// Ways to let many threads at the same thing without their meeting at one lock.
#pragma once

#include <array>
#include <atomic>
#include <iterator>
#include <memory>
#include <vector>

#include "base/mutex.h"

namespace feedfs {

// What a shard is aligned to, so that no two share a line of the processor's cache.
inline constexpr size_t kCacheLine = 64;

// Threads are numbered in the order that they first ask.
inline size_t NumberOfThisThread() {
  static std::atomic<size_t> next = 0;
  thread_local const size_t number = next++;
  return number;
}

// Independent copies of a structure, each with its own lock.
template <typename Shard>
struct Sharded : std::array<Shard, 64> {
  static_assert(alignof(Shard) >= kCacheLine);

  Shard& For(uint64_t key) { return (*this)[key % this->size()]; }
  Shard& ForThisThread() { return For(NumberOfThisThread()); }
};

// A pointer that is read often and changed seldom. Thread-safe.
template <typename T>
class Replicated {
 public:
  std::shared_ptr<T> get() const {
    Copy& copy = copies_.ForThisThread();
    const Lock lock(copy.mutex);
    return copy.value;
  }
  // Calls must not overlap. Until one returns, readers may get either value.
  void Set(const std::shared_ptr<T>& value) {
    for (Copy& copy : copies_) {
      std::shared_ptr<T> freed_after_unlocking = value;
      const Lock lock(copy.mutex);
      copy.value.swap(freed_after_unlocking);
    }
  }

 private:
  struct alignas(kCacheLine) Copy {
    Mutex mutex;
    std::shared_ptr<T> value GUARDED_BY(mutex);
  };
  mutable Sharded<Copy> copies_;
};

// Many threads add, and one at a time takes all that there is. What has the same key keeps its order.
template <typename T>
class ShardedQueue {
 public:
  // If nobody takes them, what is beyond `most` for a key is dropped.
  explicit ShardedQueue(size_t most) : most_(most) {}

  void Add(uint64_t key, T item) {
    Shard& shard = shards_.For(key);
    const Lock lock(shard.mutex);
    if (shard.items.size() < most_) shard.items.push_back(std::move(item));
    shard.has_items = true;
  }
  bool empty() const {
    for (const Shard& shard : shards_) {
      if (shard.has_items) return false;
    }
    return true;
  }
  std::vector<T> Take() {
    std::vector<T> all;
    for (Shard& shard : shards_) {
      if (!shard.has_items) continue;
      const Lock lock(shard.mutex);
      all.insert(all.end(), std::move_iterator(shard.items.begin()), std::move_iterator(shard.items.end()));
      shard.items = {};
      shard.has_items = false;
    }
    return all;
  }

 private:
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    std::vector<T> items GUARDED_BY(mutex);
    std::atomic<bool> has_items = false;
  };
  const size_t most_;
  Sharded<Shard> shards_;
};

}  // namespace feedfs
