// What cursors and announcements share: each keeps a window of files fetched ahead of its readers.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "prefetch/order/order.h"
#include "prefetch/order/sidecars.h"

namespace feedfs {

using SidecarRules = std::shared_ptr<const std::vector<SidecarRule>>;

// Starts on a sample, or as much of a large one as `most_bytes` allows, and returns the bytes that it will
// hold.
using FetchSample = std::function<uint64_t(FileNumber file, uint64_t most_bytes)>;

// Files that were fetched this long ago and still made a reader wait have been dropped from memory.
inline constexpr Duration kFetchedLongAgo = 5s;

}  // namespace feedfs
