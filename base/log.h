// Notices and the daemon's log. Each call gives one line, with control characters escaped. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

// Sends all later lines to a rotating file, with times, instead of to stderr.
Status LogToFile(const std::string& path);

}  // namespace feedfs
