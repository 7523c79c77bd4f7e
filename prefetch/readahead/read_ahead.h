// Decides what to fetch around and ahead of a read in one file: a small file whole, the bytes ahead of a
// stream in a large one (large_files.h), or the columns that are being read of Parquet (parquet_files.h).
// Nothing is added to a read in a file whose ranges are announced, or to a scattered one that cannot be kept.
#pragma once

#include "cache/fetch/fetcher.h"
#include "prefetch/file_flags.h"
#include "prefetch/file_part.h"
#include "prefetch/footprint.h"
#include "prefetch/readahead/large_files.h"
#include "prefetch/readahead/parquet_files.h"

namespace feedfs {

// Thread-safe.
class ReadAhead {
 public:
  // Both must outlive it.
  ReadAhead(const Catalog& catalog, const Fetcher& fetcher)
      : catalog_(catalog),
        fetcher_(fetcher),
        hinted_(catalog),
        large_files_([&fetcher] { return fetcher.read_ahead_budget(); }),
        parquet_files_(fetcher.read_ahead_budget() / 8) {}

  struct Advice {
    ByteRange around;  // What to download with the read, if that misses.
    LargeFiles::Advice stream;
    ParquetFiles::Advice columns;
  };
  Advice OnRead(const Entry& file, ByteRange range, TimePoint now);
  // What is worth fetching of a file that is about to be read.
  ByteRange FirstPart(const Entry& file, uint64_t most_bytes) const;
  // Whether it is large, and files like it are not read whole.
  bool IsReadInParts(const Entry& file) const;

  // As the cache's size was when this was first asked.
  bool TreeFits() const { return Footprint(catalog_, catalog_.root()) <= Capacity(); }

  // A file counts as hinted from the announcement of a range, until it is announced whole or hints are
  // forgotten. These two are for one thread at a time.
  void NoteHint(FilePart part);
  void ForgetHints();
  bool IsHinted(EntryId file) const { return hinted_.Contains(file); }
  bool has_hints() const { return longest_hint_ > 0; }

 private:
  uint64_t Capacity() const;

  const Catalog& catalog_;
  const Fetcher& fetcher_;
  mutable std::atomic<uint64_t> capacity_ = 0;
  FileFlags hinted_;
  std::atomic<uint64_t> longest_hint_ = 0;
  LargeFiles large_files_;
  ParquetFiles parquet_files_;
};

}  // namespace feedfs
