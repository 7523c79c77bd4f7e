// Notices and the daemon's log. Each call gives one line, with control characters escaped. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

// Sends all later lines to a rotating file, with times, instead of to stderr. The file, but not its folder,
// is made again if it is deleted, and while it cannot be written, lines go to syslog.
void LogToFile(const std::string& path);

}  // namespace feedfs
