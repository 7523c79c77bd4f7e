// Keeps work that holds much memory within a budget, by making the rest of it wait.
//
// Each lane always admits one, so work may wait for work in another lane, and the largest still runs alone.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>

namespace feedfs {

// Thread-safe.
class MemoryGate {
 public:
  class Lease {
   public:
    Lease(MemoryGate& gate, size_t lane) : gate_(gate), lane_(lane) {}
    Lease(const Lease&) = delete;
    ~Lease() { Resize(0); }

    // Waits for room when it first has anything. Later growth is counted, and never waits.
    void Resize(uint64_t bytes);

   private:
    MemoryGate& gate_;
    const size_t lane_;
    uint64_t bytes_ = 0;
  };

  explicit MemoryGate(uint64_t budget) : budget_(budget) {}

 private:
  const uint64_t budget_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable freed_;
  uint64_t used_ = 0;
  std::map<size_t, uint64_t> used_by_lane_;
};

}  // namespace feedfs
