// Goes through the pages of one medium in one row group, and tells where each value's bytes lie, which Arrow
// keeps to itself.
//
// A plain value is a slice of the file. Under Snappy, a value that hardly compresses is cut from its page
// (codecs/snappy.h). Any other is a slice of its page, which is unpacked into the cache.
#pragma once

#include <functional>

#include "archives/codecs/byte_stream.h"
#include "archives/rows/cell.h"
#include "base/memory_gate.h"
#include "tables/shard.h"

namespace feedfs {

struct ChunkScan {
  const Shard::Medium& medium;
  const Shard::Chunk& chunk;
  uint64_t rows = 0;
  uint64_t offset = 0;  // Of the chunk, in its object.
  MemoryGate::Lease& lease;
  // Is told of what is about to be unpacked, and returns false if that is too much.
  std::function<bool(uint64_t bytes)> spend;
  // Gets what `steps` unpack, for the cache.
  std::function<void(std::span<const Step> steps, std::string_view bytes)> supply;
  std::function<void(uint64_t bytes)> progress;
};

// Whether its values are read from the file's own bytes, so that those are what is worth caching.
bool IsReadAsStored(const Shard::Chunk& chunk);

// `in` is at the chunk's start. Returns its Cells, encoded. Damage is kBadArchive, with the page's offset.
Result<std::string> ScanChunk(const ChunkScan& scan, StreamCursor& in);

}  // namespace feedfs
