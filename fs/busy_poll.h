// Opening a file takes several requests, microseconds apart. Waking a sleeping core for each takes longer
// than answering it, in a virtual machine most of all. So while the machine has a core to spare, the thread
// that has answered one stays awake a moment for the next.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace feedfs {

// Thread-safe.
class BusyPoll {
 public:
  // Until this is called, it does nothing. `device` is the mount's /dev/fuse.
  void Enable(int device) { device_ = device; }
  // Returns once a request is there, or shortly. Only one thread polls at a time.
  void ForNextRequest();

 private:
  void LookAtLoad(TimePoint now);

  std::atomic<int> device_ = -1;
  std::atomic<bool> taken_ = false;  // Guards the rest.
  bool core_to_spare_ = false;
  TimePoint looked_at_;
  uint64_t idle_ticks_ = 0;
};

}  // namespace feedfs
