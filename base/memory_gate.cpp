#include "base/memory_gate.h"

#include <utility>

namespace feedfs {

void MemoryGate::Lease::Resize(uint64_t bytes) {
  if (bytes == bytes_) return;
  std::unique_lock lock(gate_.mutex_);
  uint64_t& lane = gate_.used_by_lane_[lane_];
  if (bytes_ == 0) gate_.freed_.wait(lock, [&] { return lane == 0 || gate_.used_ + bytes <= gate_.budget_; });
  lane += bytes - bytes_;
  gate_.used_ += bytes - bytes_;
  if (bytes < std::exchange(bytes_, bytes)) gate_.freed_.notify_all();
}

}  // namespace feedfs
