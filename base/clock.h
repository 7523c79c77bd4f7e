// The two clocks: a steady one for intervals, and the wall's for times that other processes read.
#pragma once

#include <chrono>
#include <cstdint>

namespace feedfs {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

// Milliseconds since 1970.
using WallTime = int64_t;

inline WallTime WallNow() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace feedfs
