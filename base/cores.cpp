#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <system_error>

#include "base/limits.h"
#include "base/thread.h"

namespace feedfs {

size_t UsableCores(Urgency urgency) {
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
  // A quota is spent whatever the priority, and then the whole group is paused.
  const double share = urgency == Urgency::kIdle ? 0.25 : 1;
  const double quota = std::ceil(share * CgroupLimits::Own().cores.value_or(allowed / share));
  return static_cast<size_t>(std::clamp<double>(quota, 1, allowed));
}

void RunOnCores(size_t count, const std::function<void(size_t)>& work, Urgency urgency) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> short_of_memory = false;
  const auto drain = [&] {
    try {
      for (size_t number = next++; number < count; number = next++) work(number);
    } catch (const std::bad_alloc&) {
      short_of_memory = true;
    }
  };
  std::vector<std::thread> threads;
  try {
    while (threads.size() < std::min(count, UsableCores(urgency))) {
      threads.push_back(StartThread(urgency == Urgency::kIdle ? "feedfs-search" : "feedfs-compute", [&] {
        const sched_param lowest{};
        if (urgency == Urgency::kIdle) (void)sched_setscheduler(0, SCHED_IDLE, &lowest);
        drain();
      }));
    }
  } catch (const std::system_error&) {
    if (threads.empty()) drain();
  }
  for (std::thread& thread : threads) thread.join();
  if (short_of_memory) throw std::bad_alloc();
}

std::vector<Instructions> AvailableInstructions() {
  std::vector<Instructions> available = {Instructions::kPortable};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) available.push_back(Instructions::kAvx2);
  if (__builtin_cpu_supports("avx512f")) available.push_back(Instructions::kAvx512);
#endif
  return available;
}

}  // namespace feedfs
