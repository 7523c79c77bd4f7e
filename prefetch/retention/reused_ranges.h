// Pins the ranges of large files that will be read again, when the data does not fit the cache.
//
// A full cache keeps what it has, which suits samples that an epoch reads once. Headers, indexes and B-trees
// are read over and over, so a range that is read three times in a short while is pinned. So is one that an
// announcement names again, until its last use. When those fill their share of the cache, the first kind
// displaces what was used longest ago, and the second is not admitted.
#pragma once

#include <list>
#include <unordered_map>

#include "cache/fetch/fetcher.h"
#include "catalog/catalog.h"
#include "prefetch/file_part.h"

namespace feedfs {

// Not thread-safe.
class ReusedRanges {
 public:
  // Both must outlive it.
  ReusedRanges(const Catalog& catalog, Fetcher& fetcher) : catalog_(catalog), fetcher_(fetcher) {}
  ~ReusedRanges() { fetcher_.cache().retention().Pin(this, nullptr); }

  void NoteRead(FilePart part, TimePoint now);
  // An announced range is being fetched.
  void NoteFetch(FilePart part, bool is_needed_again, TimePoint now);
  // Tells the cache of the changes. Returns whether some have to wait for a later call.
  bool Publish(TimePoint now);

 private:
  struct Pinned {
    FilePart part;
    bool is_hot;
    TimePoint last_used;
  };

  void Pin(FilePart part, bool is_hot, TimePoint now);
  void Unpin(std::list<Pinned>::iterator pinned);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  // How often a read began at each FilePart::start, lately and just before that.
  std::unordered_map<uint64_t, int> reads_;
  std::unordered_map<uint64_t, int> earlier_reads_;
  uint64_t bytes_read_ = 0;
  std::list<Pinned> pinned_;  // The one used longest ago first.
  std::unordered_map<uint64_t, std::list<Pinned>::iterator> by_start_;
  uint64_t pinned_bytes_ = 0;
  uint64_t budget_ = 0;
  TimePoint budget_expires_;
  bool has_changed_ = false;
  TimePoint not_before_;
};

}  // namespace feedfs
