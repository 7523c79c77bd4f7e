// Has feedfs-arrow describe Parquet and Arrow files, and serves it their bytes.
#pragma once

#include <span>

#include "base/helper_process.h"
#include "base/mutex.h"
#include "tables/shard.h"
#include "tables/table.h"

namespace feedfs {

// One file. Ranges lie within it.
class ShardBytes {
 public:
  virtual ~ShardBytes() = default;
  virtual void Expect(ByteRange /*range*/) {}
  // They live until the next call. With `goes_on`, all after them will be read too.
  virtual Result<std::string_view> Read(ByteRange range, bool goes_on) = 0;
};

// Thread-safe. It keeps a process for each file that is read at once.
class ShardReader {
 public:
  // Blocks. `bulky` are columns to read whatever their size. Damage is kBadArchive, in words that follow the
  // file's name.
  Result<Shard> Describe(ShardBytes& bytes, uint64_t size, std::span<const std::string> bulky);

 private:
  Mutex mutex_;
  std::vector<std::unique_ptr<HelperProcess>> idle_ GUARDED_BY(mutex_);
};

// Whether a table begins as Parquet or Arrow files do.
bool IsShard(std::string_view bytes);
// Its columns, and the paths that are stored with its media.
Result<Table> TableOfShard(std::string_view bytes);

}  // namespace feedfs
