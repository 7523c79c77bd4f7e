// Work that may have only the time that nothing else wants.
#pragma once

#include <cstddef>
#include <functional>

namespace feedfs {

// How many threads are worth starting: the cores that this process may use, up to a limit.
size_t IdleWorkers();
// Calls `work` for each number below `count` on that many threads, under SCHED_IDLE, and waits for them. They
// can be held up for long, so `work` must take no lock that others need.
void RunOnIdleCores(size_t count, const std::function<void(size_t)>& work);

}  // namespace feedfs
