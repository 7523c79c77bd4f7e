// Tells whether a reader is being killed.
#pragma once

#include <sys/types.h>

#include <string_view>

namespace feedfs {

// Whether /proc numbers processes as this one does, which it does not in a pid namespace that has none of its
// own.
bool HasOwnProc();
// Whether the thread is gone, or has a signal pending that will end it.
bool IsDying(pid_t thread);
// The same, from the text of /proc/PID/status.
bool StatusShowsDying(std::string_view status);

}  // namespace feedfs
