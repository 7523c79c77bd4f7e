// Decides what to fetch around and ahead of a read in one file: a small file whole, the bytes ahead of a
// stream in a large one (large_files.h), or the columns that are being read of Parquet (parquet_files.h).
#pragma once

#include "cache/fetch/fetcher.h"
#include "prefetch/readahead/large_files.h"
#include "prefetch/readahead/parquet_files.h"

namespace feedfs {

// Thread-safe.
class ReadAhead {
 public:
  explicit ReadAhead(const Fetcher& fetcher)
      : large_files_([&fetcher] { return fetcher.read_ahead_budget(); }),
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

 private:
  LargeFiles large_files_;
  ParquetFiles parquet_files_;
};

}  // namespace feedfs
