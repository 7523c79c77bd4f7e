// One SOURCE of a recipe with --rows, as far as its shards are known.
#pragma once

#include <deque>

#include "archives/rows/row_indexer.h"
#include "views/file_set.h"

namespace feedfs {

struct RowSource {
  struct Shard {
    bool has_files() const { return damage.ok() && !index.shard.media.empty(); }

    FileId file = 0;   // In `files`.
    std::string path;  // Below the source.
    uint64_t size = 0;
    ShardIndex index;
    Status damage;         // If it is being skipped.
    FileId first_row = 0;  // Among the files of `rows`.
  };

  Input* input = nullptr;
  FileSet files;  // As they were listed, with the columns of a view.
  std::deque<Shard> shards;
  FileSet rows;  // Each row of a shard is a file here, with no path.
};

}  // namespace feedfs
