#include "base/memory_gate.h"

#include <utility>

#include "base/units.h"

namespace feedfs {

bool MemoryGate::Lease::Resize(uint64_t bytes, bool may_wait) {
  // What is this small is not worth a place in the queue.
  if (bytes < kMiB) bytes = 0;
  if (bytes == bytes_) return true;
  Lock lock(gate_.mutex_);
  Level& level = gate_.levels_[level_];
  if (bytes_ == 0) {
    const auto fits = [&]() REQUIRES(gate_.mutex_) {
      return level.used == 0 || gate_.used_ + bytes <= gate_.budget_;
    };
    if (!may_wait && (level.admitted != level.tickets || !fits())) return false;
    const uint64_t ticket = level.tickets++;
    gate_.changed_.wait(lock, [&]() REQUIRES(gate_.mutex_) { return level.admitted == ticket && fits(); });
    ++level.admitted;
  }
  level.used += bytes - bytes_;
  gate_.used_ += bytes - std::exchange(bytes_, bytes);
  gate_.changed_.notify_all();
  return true;
}

}  // namespace feedfs
