// Memory for downloaded bytes. Large buffers are page-aligned, for O_DIRECT, and are reused, because
// faulting in fresh pages costs more than receiving the bytes that fill them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "cache/disk/segment.h"

namespace feedfs {

// Thread-safe. It must outlive its buffers.
class BufferPool {
 public:
  using Buffer = std::shared_ptr<char>;

  ~BufferPool() { ReleaseSpare(); }

  // Uninitialised. An `aligned` one will do for O_DIRECT.
  Buffer Allocate(size_t size, bool aligned = false);
  uint64_t bytes_in_use() const { return bytes_in_use_; }
  // Gives the large buffers that are not in use back to the system.
  void ReleaseSpare();

 private:
  std::atomic<uint64_t> bytes_in_use_ = 0;
  Mutex mutex_;
  std::vector<char*> spare_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
