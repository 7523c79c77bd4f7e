// For LD_PRELOAD: counts how often each mutex is locked, and makes the process believe that it has 32 cores.
// locks.py reads the counts from the file $LOCK_COUNTS, which is an array of Count.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace {

constexpr size_t kSlots = 1 << 20;

struct Count {
  std::atomic<uint64_t> mutex;
  std::atomic<uint64_t> locks;
  std::atomic<uint64_t> handovers;  // By another thread than the one before.
  std::atomic<uint64_t> thread;
  std::atomic<uint64_t> caller;
};

Count* MapCounts() {
  const int file = open(std::getenv("LOCK_COUNTS"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (ftruncate(file, kSlots * sizeof(Count)) != 0) std::abort();
  return static_cast<Count*>(
      mmap(nullptr, kSlots * sizeof(Count), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

// Both stay null while the allocator, which locks too, sets itself up.
Count* counts = nullptr;
int (*next_lock)(pthread_mutex_t*) = nullptr;

[[gnu::constructor]] void SetUp() {
  next_lock = reinterpret_cast<decltype(next_lock)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  counts = MapCounts();
}

}  // namespace

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  if (counts == nullptr) return pthread_mutex_trylock(mutex);
  const auto address = reinterpret_cast<uint64_t>(mutex);
  size_t slot = address * 0x9E3779B97F4A7C15 >> 44;
  for (uint64_t found = 0; !counts[slot].mutex.compare_exchange_strong(found, address) && found != address;
       found = 0)
    slot = (slot + 1) % kSlots;
  ++counts[slot].locks;
  if (counts[slot].thread.exchange(pthread_self()) != pthread_self()) ++counts[slot].handovers;
  counts[slot].caller = reinterpret_cast<uint64_t>(__builtin_return_address(0));
  return next_lock(mutex);
}

extern "C" int sched_getaffinity(pid_t, size_t size, cpu_set_t* set) {
  CPU_ZERO_S(size, set);
  for (int core = 0; core < 32; ++core) CPU_SET_S(core, size, set);
  return 0;
}
