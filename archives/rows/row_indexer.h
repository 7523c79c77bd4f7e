// Finds the rows of Parquet and Arrow files and where their media lie, from stored indexes where there are
// any and otherwise by scanning.
#pragma once

#include "archives/index_file.h"
#include "archives/object_stream.h"
#include "catalog/location.h"
#include "tables/shard_reader.h"

namespace feedfs {

// `path` without its extension, if it is that of a Parquet or Arrow file.
std::optional<std::string_view> WithoutShardExtension(std::string_view path);

// One such file, and what is known of it so far.
struct ShardIndex {
  std::string name;  // For messages.
  SourceAddress source;
  ObjectRef object;
  std::string member;  // An encoded Member, if it is not the whole object.
  FindSeekPoints find_points;

  Shard shard;
  // For each row group, or for all of an Arrow file: whether it is wanted, and each medium's Cells, encoded.
  struct Group {
    uint64_t rows = 0;
    bool is_wanted = true;
    std::vector<std::string> cells;
  };
  std::vector<Group> groups;
  std::string way;  // With a Cell's steps after it, an encoded Member.
};

// Thread-safe. Its calls block. Damage is kBadArchive or kTooLarge, in words that follow the file's name.
class RowIndexer {
 public:
  static constexpr size_t kScansAtOnce = 32;

  // `fetcher` has an Unpacker. `total` is the size of all that is going to be indexed.
  RowIndexer(Fetcher& fetcher, std::string index_directory, uint64_t total);

  // Sets `shard` and the groups' rows, for which a Parquet file's media are not read. `wants` tells which
  // bulky columns to read even so.
  Status Describe(ShardIndex& index, const std::function<bool(std::string_view column)>& wants);
  // Sets the rest, for the wanted groups.
  Status Locate(ShardIndex& index);

  // Ends the waits for other processes. Stopping the Fetcher ends the rest.
  void Cancel() { cancelled_ = true; }
  // How much of the total has been dealt with.
  uint64_t done() const { return done_; }

 private:
  class Job;

  Fetcher& fetcher_;
  const std::string index_directory_;
  const bool has_room_;
  ShardReader reader_;
  StreamCount streams_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> has_warned_ = false;
  std::atomic<uint64_t> done_ = 0;
};

}  // namespace feedfs
