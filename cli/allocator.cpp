// Settings of the command's allocator.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/units.h"

// jemalloc's options. Each arena keeps what was freed in it for some seconds, and there would be four a core.
extern "C" {
const char* malloc_conf = "narenas_ratio:0.25";
}

// Asks for huge pages for every large allocation, which most distributions give only on request. A view of
// millions of files is made by jumping about in arrays of hundreds of megabytes, and with small pages that
// takes a quarter longer. The sanitizers need operator new for themselves.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

void* operator new(size_t size) {
  constexpr size_t kLarge = 8 * feedfs::kMiB;
  char* memory = static_cast<char*>(std::malloc(std::max<size_t>(size, 1)));
  if (memory == nullptr) throw std::bad_alloc();
  if (size >= kLarge) {
    const size_t into_page = reinterpret_cast<uintptr_t>(memory) % getpagesize();
    madvise(memory - into_page, size + into_page, MADV_HUGEPAGE);
  }
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

#endif
