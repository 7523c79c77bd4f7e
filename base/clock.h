// The two clocks: a steady one for intervals, and the wall's for times that other processes read.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace feedfs {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

// Milliseconds since 1970.
using WallTime = int64_t;

inline WallTime WallNow() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

// Times that 64 bits of nanoseconds cannot hold become the nearest that they can.
inline int64_t NanosecondsOf(int64_t seconds, int64_t nanoseconds = 0) {
  constexpr int64_t kFurthest = INT64_MAX / kNanosPerSecond - 1;
  return std::clamp(seconds, -kFurthest, kFurthest) * kNanosPerSecond +
         std::clamp<int64_t>(nanoseconds, 0, kNanosPerSecond - 1);
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace feedfs
