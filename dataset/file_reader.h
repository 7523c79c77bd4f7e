// The one read path. Every read of a dataset's file, from FUSE or from a command, is served here: the file is
// located in the catalog, and its bytes come from the Fetcher, unzipped if they are a zip's. Only an inline
// file's come from the catalog itself.
#pragma once

#include "archives/member_reader.h"
#include "prefetch/prefetcher.h"

namespace feedfs {

// Thread-safe.
class FileReader {
 public:
  // All must outlive it, and it must outlive its reads.
  FileReader(const Catalog& catalog, Fetcher& fetcher, Prefetcher& observer)
      : catalog_(catalog), fetcher_(fetcher), observer_(observer), members_(fetcher) {}

  // As Fetcher::Read. `range` lies within the file and is not empty. `thread` is the reader's.
  void Read(const Entry& file, ByteRange range, int32_t thread, ReadCallback done);

 private:
  void FetchAhead(const Location& file, const ReadAhead::Advice& advice);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  Prefetcher& observer_;
  MemberReader members_;
};

}  // namespace feedfs
