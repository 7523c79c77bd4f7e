// Finds numbered items by a hash of theirs, in flat arrays.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace feedfs {

class HashChains {
 public:
  static constexpr uint32_t kEnd = UINT32_MAX;

  // Item i has hashes[i]. Those with 0 are left out.
  explicit HashChains(const std::vector<uint64_t>& hashes)
      : next_(hashes.size()), slots_(hashes.size() + hashes.size() / 2 + 1) {
    for (auto item = static_cast<uint32_t>(hashes.size()); item-- > 0;) {
      if (item >= kAhead) __builtin_prefetch(&slots_[Home(hashes[item - kAhead])]);
      if (hashes[item] == 0) continue;
      Slot& slot = slots_[Find(hashes[item])];
      slot.tag = static_cast<uint32_t>(hashes[item]);
      next_[item] = std::exchange(slot.first, item);
    }
  }

  // The items with one hash, in ascending order, and then kEnd. Rarely, those of another hash are among them.
  uint32_t First(uint64_t hash) const { return slots_[Find(hash)].first; }
  uint32_t Next(uint32_t item) const { return next_[item]; }
  // First of each, several times as fast.
  std::vector<uint32_t> FirstOfEach(const std::vector<uint64_t>& hashes) const {
    std::vector<uint32_t> items(hashes.size());
    for (size_t i = 0; i < hashes.size(); ++i) {
      if (i + kAhead < hashes.size()) __builtin_prefetch(&slots_[Home(hashes[i + kAhead])]);
      items[i] = First(hashes[i]);
      if (items[i] != kEnd) __builtin_prefetch(&next_[items[i]]);
    }
    return items;
  }

 private:
  static constexpr uint32_t kAhead = 16;
  struct Slot {
    uint32_t tag = 0;
    uint32_t first = kEnd;
  };

  size_t Home(uint64_t hash) const { return ((hash >> 32) * slots_.size()) >> 32; }
  size_t Find(uint64_t hash) const {
    size_t i = Home(hash);
    while (slots_[i].first != kEnd && slots_[i].tag != static_cast<uint32_t>(hash))
      i = i + 1 == slots_.size() ? 0 : i + 1;
    return i;
  }

  std::vector<uint32_t> next_;
  std::vector<Slot> slots_;
};

}  // namespace feedfs
