// What the processor offers: its cores, and its vector instructions.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace feedfs {

enum class Urgency {
  kNormal,
  // Under SCHED_IDLE. The work can then be held up for long, and so must take no lock that others need.
  kIdle,
};
// How many threads are worth starting: the cores that affinity and a control group's quota allow.
size_t UsableCores(Urgency urgency = Urgency::kNormal);

// Calls `work` for each number below `count` on that many threads, and waits for them.
void RunOnCores(size_t count, const std::function<void(size_t)>& work, Urgency urgency = Urgency::kNormal);

enum class Instructions { kPortable, kAvx2, kAvx512 };
// Those that this processor has, the best last.
std::vector<Instructions> AvailableInstructions();

}  // namespace feedfs

// Lets one function use instructions that the processor may lack.
#if defined(__x86_64__)
#define FEEDFS_TARGET(name) [[gnu::target(name)]]
#else
#define FEEDFS_TARGET(name)
#endif
