// Memory for objects' bytes, and how much of it is in use.
#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "cache/disk/segment.h"

namespace feedfs {

using Buffer = std::shared_ptr<char>;

// Thread-safe. It must outlive its buffers.
class Buffers {
 public:
  // Uninitialised. One of whole disk blocks is aligned to them, for O_DIRECT.
  Buffer Allocate(size_t size) {
    const std::align_val_t alignment{size % kDiskBlock == 0 ? kDiskBlock : alignof(std::max_align_t)};
    char* const bytes = static_cast<char*>(operator new(size, alignment));
    bytes_in_use_ += size;
    return {bytes, [this, size, alignment](char* done) {
              operator delete(done, alignment);
              bytes_in_use_ -= size;
            }};
  }
  uint64_t bytes_in_use() const { return bytes_in_use_; }

 private:
  std::atomic<uint64_t> bytes_in_use_ = 0;
};

}  // namespace feedfs
