// Finds numbered items by a hash of theirs, in three flat arrays.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace feedfs {

class HashChains {
 public:
  static constexpr uint32_t kEnd = UINT32_MAX;

  // Item i has hashes[i]. Those with 0 are left out.
  explicit HashChains(std::vector<uint64_t> hashes)
      : hashes_(std::move(hashes)),
        next_(hashes_.size()),
        heads_(std::bit_ceil(2 * hashes_.size() + 1), kEnd) {
    constexpr uint32_t kAhead = 16;
    for (auto item = static_cast<uint32_t>(hashes_.size()); item-- > 0;) {
      if (item >= kAhead) __builtin_prefetch(&heads_[hashes_[item - kAhead] & (heads_.size() - 1)]);
      if (hashes_[item] != 0) next_[item] = std::exchange(heads_[SlotOf(hashes_[item])], item);
    }
  }

  // The items with one hash, in ascending order, and then kEnd.
  uint32_t First(uint64_t hash) const { return heads_[SlotOf(hash)]; }
  uint32_t Next(uint32_t item) const { return next_[item]; }

 private:
  size_t SlotOf(uint64_t hash) const {
    size_t slot = hash & (heads_.size() - 1);
    while (heads_[slot] != kEnd && hashes_[heads_[slot]] != hash) slot = (slot + 1) & (heads_.size() - 1);
    return slot;
  }

  const std::vector<uint64_t> hashes_;
  std::vector<uint32_t> next_;
  std::vector<uint32_t> heads_;
};

}  // namespace feedfs
