// The one way to start a thread.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <thread>

namespace feedfs {

inline constexpr const char* kNoThread =
    "cannot start a thread; raise ulimit -u or -v, or the container's limit on processes";

// The thread has `name` (at most 15 bytes) in ps and gdb, and leaves signals to the main thread.
// Throws std::system_error, with the remedy, if the process may have no more.
std::thread StartThread(const char* name, std::function<void()> body);

// glibc has gettid only from 2.30.
inline pid_t ThreadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace feedfs
