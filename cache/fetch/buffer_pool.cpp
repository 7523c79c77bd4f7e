#include "cache/fetch/buffer_pool.h"

#include <sys/mman.h>

#include <new>

namespace feedfs {

BufferPool::Buffer BufferPool::Allocate(size_t size, bool aligned) {
  if (size <= kMaxExtentSize / 2 || size > kMaxExtentSize) {
    // Asking the allocator for alignment is slower, and fragments its heap.
    const size_t slack = aligned ? kDiskBlock : 0;
    bytes_in_use_ += size;
    const Buffer whole(new char[size + slack], [this, size](const char* bytes) {
      delete[] bytes;
      bytes_in_use_ -= size;
    });
    return {whole, whole.get() + (aligned ? -reinterpret_cast<uintptr_t>(whole.get()) % kDiskBlock : 0)};
  }
  Lock lock(mutex_);
  void* slab = nullptr;
  if (!spare_.empty()) {
    slab = spare_.back();
    spare_.pop_back();
  }
  lock.unlock();
  if (slab == nullptr) {
    slab = mmap(nullptr, kMaxExtentSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                -1, 0);
    if (slab == MAP_FAILED) throw std::bad_alloc();
  }
  bytes_in_use_ += kMaxExtentSize;
  return {static_cast<char*>(slab), [this](char* bytes) {
            const Lock returning(mutex_);
            spare_.push_back(bytes);
            bytes_in_use_ -= kMaxExtentSize;
          }};
}

void BufferPool::ReleaseSpare() {
  Lock lock(mutex_);
  const std::vector<char*> spare = std::exchange(spare_, {});
  lock.unlock();
  for (char* slab : spare) munmap(slab, kMaxExtentSize);
}

}  // namespace feedfs
