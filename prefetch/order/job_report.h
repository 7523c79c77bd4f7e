// How one job is faring, for `status`.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "catalog/entry.h"

namespace feedfs {

struct JobReport {
  enum class State { kWatching, kSearching, kRecognised, kAnnounced, kUnknown };

  int64_t process = 0;  // That its readers belong to, or that started them. 0 if they are out of sight.
  State state = State::kWatching;
  std::string order;  // With kRecognised.
  EntryId scope = kRootEntry;
  uint64_t readers = 0;  // Lately.
  uint64_t files = 0;    // And ranges, of files that are read in parts.
  uint64_t predicted = 0;
  uint64_t waits = 0;  // Files.
  Duration waited{};
  bool has_lookahead = false;
  bool has_announcement = false;  // An order has been announced to its tree, whether or not it follows that.
  // Shares of the last few hundred files, or as in WaitMap if more of those waited; and one of the files.
  double recent_waits = 0;
  double recent_mispredictions = 0;
  EntryId latest_file = kRootEntry;
  TimePoint last_read;
};

}  // namespace feedfs
