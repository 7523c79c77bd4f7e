// Reads from a Parquet file's footer where its columns lie.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/byte_range.h"

namespace feedfs {

// One column of one row group.
struct ColumnChunk {
  ByteRange range;
  uint32_t column = 0;
};

// How much of the file's end the footer takes, given at least its last 8 bytes. None if it is no Parquet
// file.
std::optional<uint64_t> ParquetFooterSize(std::string_view tail);
// In the file's order, and apart from each other. Empty if `tail`, which holds the footer, makes no sense.
std::vector<ColumnChunk> ReadColumnChunks(std::string_view tail, uint64_t file_size);

}  // namespace feedfs
