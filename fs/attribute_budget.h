// Decides whether a listing carries its files' attributes.
//
// That saves a lookup for each file, but makes the kernel build an inode of over a kilobyte at once. For
// millions of files, that is gigabytes and most of a scan's time. So there is a budget, and lookups refill
// it: a walker that does stat what it lists soon gets attributes again.
#pragma once

#include <atomic>
#include <cstdint>

namespace feedfs {

// Thread-safe, and approximate under races.
class AttributeBudget {
 public:
  static constexpr int64_t kFull = 250'000;

  bool Spend() {
    if (left_ <= 0) return false;
    --left_;
    return true;
  }
  void NoteLookup() {
    if (left_ < kFull) left_ += kPerLookup;
  }

 private:
  static constexpr int64_t kPerLookup = 64;
  std::atomic<int64_t> left_ = kFull;
};

}  // namespace feedfs
