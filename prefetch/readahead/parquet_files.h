// Reads ahead in Parquet files by their columns, so that those which nobody reads are not downloaded.
//
// A reader of columns begins at the footer, and so does this. Once more of a column's chunk has been read
// than the kernel would read ahead into it, the rest is fetched. A column that was read in the row groups
// before is fetched in those that follow.
#pragma once

#include <map>
#include <memory>

#include "base/clock.h"
#include "base/sharded.h"
#include "catalog/entry.h"
#include "prefetch/readahead/parquet_footer.h"

namespace feedfs {

// Thread-safe.
class ParquetFiles {
 public:
  static constexpr uint64_t kUsualFooter = 64 << 10;
  static bool IsParquet(const Entry& file) {
    return file.name.ends_with(".parquet") || file.name.ends_with(".pq");
  }

  // Where the end of a file is put when it arrives, by any thread.
  class Footer {
   public:
    void Set(std::string tail);
    std::optional<std::string> Take();

   private:
    Mutex mutex_;
    std::optional<std::string> tail_ GUARDED_BY(mutex_);
  };
  struct Advice {
    std::vector<ByteRange> ahead;
    ByteRange tail;  // If it is not empty, to be read into `footer`; or nothing put there if that fails.
    std::shared_ptr<Footer> footer;
    bool newly_used = false;  // Most of the file has now been read.
  };

  explicit ParquetFiles(uint64_t window) : window_(window) {}
  // None if the file is not being read by columns.
  std::optional<Advice> OnRead(const Entry& entry, ByteRange range, TimePoint now);

 private:
  struct Chunk {
    ColumnChunk place;
    size_t next_in_column = SIZE_MAX;
    uint64_t bytes_read = 0;
    uint64_t fetched_to = 0;
    uint64_t in_a_row = 0;  // How many chunks of its column before it were wanted.
    bool wanted = false;
  };
  struct File {
    std::shared_ptr<Footer> footer;  // Null once it has been read.
    std::vector<Chunk> chunks;       // Empty then if it made no sense.
    uint64_t bytes_read = 0;
    TimePoint last_read;
  };
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    std::map<EntryId, File> files GUARDED_BY(mutex);
  };

  static void TakeFooter(const Entry& entry, File& file, Advice& advice);
  void Follow(File& file, Chunk& chunk, ByteRange part, Advice& advice) const;

  const uint64_t window_;
  Sharded<Shard> shards_;
};

}  // namespace feedfs
