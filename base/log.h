// Notices and the daemon's log. Each call gives one line, with control characters escaped. Thread-safe.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

struct Logger {
  // Plain text, or a format and its values.
  void operator()(std::string_view message) const;
  template <typename First, typename... Rest>
  void operator()(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) const {
    (*this)(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
  }
  std::string_view level;
};
inline constexpr Logger LogInfo{""};
inline constexpr Logger LogWarning{"warning: "};
inline constexpr Logger LogError{"error: "};

// Sends all later lines to a rotating file, with times, instead of to stderr. The file, but not its folder,
// is made again if it is deleted, and while it cannot be written, lines go to syslog.
void LogToFile(const std::string& path);

}  // namespace feedfs
