// What cursors and announcements share: each keeps a window of files fetched ahead of its readers.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "prefetch/file_part.h"
#include "prefetch/order/sidecars.h"

namespace feedfs {

using SidecarRules = std::shared_ptr<const std::vector<SidecarRule>>;

// What a window is to hold next.
struct WindowItem {
  FilePart part;
  uint64_t most_bytes = 0;       // Of a large file that is named whole.
  uint64_t margin = 0;           // On either side of a range.
  bool is_needed_again = false;  // The range comes again later in the order.
};

// Starts on it, and returns the bytes that it will hold.
using FetchSample = std::function<uint64_t(const WindowItem& item)>;

// Files that were fetched this long ago and still made a reader wait have been dropped from memory.
inline constexpr Duration kFetchedLongAgo = 5s;

}  // namespace feedfs
