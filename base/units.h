// Sizes, durations and counts as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

constexpr uint64_t RoundDown(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) { return RoundDown(value + unit - 1, unit); }
// a - b, or 0 if b is the larger.
constexpr uint64_t Excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

// "50G", "1.5 TiB", "200mb" or "4096". Every unit is binary.
Result<uint64_t> ParseSize(std::string_view text);
// "500ms", "90s", "10m", "1h30m", "7d", or "0".
Result<Duration> ParseDuration(std::string_view text);

std::string FormatSize(uint64_t bytes);
std::string FormatDuration(Duration duration);
// 1281167 -> "1,281,167".
std::string FormatCount(uint64_t count);
// "1 file", "2 files".
std::string FormatCount(uint64_t count, std::string_view noun);
// "3.0 min ago".
std::string FormatAge(WallTime time);

}  // namespace feedfs
