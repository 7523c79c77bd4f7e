// Serves the reads of a catalog's files, and from them decides what to fetch before it is asked for:
//  - a small file whole, at its first touch;
//  - the bytes ahead of a stream in a large file (large_files.h);
//  - a large file whole, once its reads scatter;
//  - the folders that an epoch runs over (epoch_detector.h).
// The last two are fills, and happen only if they fit the cache. It also tells the cache which of the
// dataset's own bytes have gone out of use, which are the only ones that the cache will displace.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cache/fetcher.h"
#include "catalog/catalog.h"
#include "prefetch/epoch_detector.h"
#include "prefetch/filler.h"
#include "prefetch/large_files.h"

namespace feedfs {

// Thread-safe.
class Prefetcher {
 public:
  static constexpr uint64_t kSmallFile = 4 * kMiB;

  // Both must outlive the Prefetcher.
  Prefetcher(const Catalog& catalog, Fetcher& fetcher);

  // For the one Prefetcher whose catalog is all that the mount is for, before any read. Passes over a part,
  // such as a view beside it, say nothing of which of the dataset's bytes are out of use.
  void JudgeStaleness();
  void Stop() { filler_.Stop(); }

  // As Fetcher::Read. `range` lies within the file and is not empty.
  void Read(const Entry& file, ByteRange range, ReadCallback done);
  // Fills a file or a folder now, displacing whatever else of the dataset is in the way.
  std::shared_ptr<Fill> Warm(const Entry& entry);
  // The fills that reads have prompted, oldest first.
  std::vector<std::shared_ptr<const Fill>> Fills() const;

 private:
  struct Guess {
    std::shared_ptr<Fill> fill;
    TimePoint started_at;
    bool has_displaced = false;  // This scope has had its one chance to push out the dataset's other bytes.
  };

  LargeFiles::Advice Observe(const Entry& file, ByteRange range);
  // These need mutex_.
  bool NoteRead(const Entry& file, TimePoint now);
  bool IsWorthRepeating(const Guess& guess, TimePoint now) const;
  void StartFill(const Scope& scope, EntryId start, bool shuffled, TimePoint now);
  bool FitsBesideScopesInUse(const Scope& scope, TimePoint now) const;
  void CountPasses(uint64_t bytes_read);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  Filler filler_;

  mutable std::mutex mutex_;  // Guards everything below.
  LargeFiles large_files_;
  EpochDetector epochs_;
  std::vector<Guess> guesses_;
  bool judges_staleness_ = false;
  uint64_t read_in_pass_ = 0;
  WallTime pass_began_ = WallNow();
  WallTime previous_pass_began_ = pass_began_;
};

}  // namespace feedfs
