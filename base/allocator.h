// The process's allocator. The command links jemalloc, which saves about a fifth of what a download costs.
#pragma once

#include <cstddef>

// Absent under the sanitizers, which bring their own, and in the tests.
extern "C" [[gnu::weak]] int mallctl(const char* name, void* old, size_t* old_size, void* fresh,
                                     size_t fresh_size);

namespace feedfs {

// Gives free memory back to the system. The allocator does that by itself only while it is being used.
inline void ReleaseFreeMemory() {
  // That number stands for all arenas.
  if (mallctl != nullptr) mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);
}

}  // namespace feedfs
