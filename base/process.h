// What /proc tells of a process or a thread.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace feedfs {

// The text of /proc/ID/status. Empty if it is gone or hidden.
std::string ReadProcessStatus(pid_t id);
// Empty if there is no such field.
std::string_view StatusField(std::string_view status, std::string_view name);

}  // namespace feedfs
