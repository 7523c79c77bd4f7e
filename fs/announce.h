// How a program announces the order of its reads, and tells what else it knows: an ioctl on a folder of the
// mount. It thus needs nothing but the right to read there. docs/formats.md describes the messages.
#pragma once

#include <sys/ioctl.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/byte_range.h"

namespace feedfs {

using AnnounceBuffer = std::array<char, 8000>;
inline constexpr unsigned kAnnounceCommand = _IOWR(0xfe, 'A', AnnounceBuffer);
inline constexpr unsigned kLookCommand = _IOWR(0xfe, 'L', AnnounceBuffer);
inline constexpr unsigned kHoldCommand = _IOWR(0xfe, 'H', AnnounceBuffer);
inline constexpr unsigned kReleaseCommand = _IOWR(0xfe, 'R', AnnounceBuffer);
inline constexpr unsigned kScoreCommand = _IOWR(0xfe, 'S', AnnounceBuffer);
inline constexpr unsigned kLookaheadCommand = _IOWR(0xfe, 'P', AnnounceBuffer);

inline constexpr uint32_t kPathsVersion = 1;
inline constexpr uint32_t kRangesVersion = 2;

// A path, and the bytes of it that are meant. If those are none, the whole file is.
struct NamedRange {
  std::string_view path;
  ByteRange range;
};

struct AnnounceMessage {
  uint64_t token = 0;
  std::vector<NamedRange> paths;
  std::string_view rest;  // What follows the paths.
  int error = 0;          // The errno to refuse it with.
};

// The mount's side. The paths point into `bytes`.
AnnounceMessage DecodeAnnouncement(std::string_view bytes);

}  // namespace feedfs
