// The order in which a fill requests its files. S3 limits the requests to each range of keys by itself, so a
// fill that nobody reads in order takes turns among many.
#pragma once

#include <deque>

#include "prefetch/fill/fill.h"

namespace feedfs {

// Entries that are requested in order, from `next` round to the one before it.
struct KeyRange {
  EntryId begin;
  EntryId end;
  EntryId next;
  uint64_t left;
  uint64_t next_offset = 0;  // Within that entry.
};

// Each range is begun as far in as `request.start` lies in the whole.
std::deque<KeyRange> RangesOf(const FillRequest& request);

}  // namespace feedfs
