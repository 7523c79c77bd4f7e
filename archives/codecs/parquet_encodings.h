// The ways in which Parquet packs integers and binary values inside a page. Each gives none for invalid data.
#pragma once

#include <optional>
#include <vector>

#include "base/byte_range.h"
#include "base/coding.h"

namespace feedfs {

// No page holds more, nor unpacks to more bytes.
inline constexpr uint64_t kMostPageValues = 1 << 24;
inline constexpr uint64_t kLargestPage = INT32_MAX;

// The hybrid of run lengths and packed bits, in which levels and a dictionary's indexes are.
std::optional<std::vector<uint32_t>> DecodeRuns(std::string_view bytes, unsigned width, uint64_t count);

// Where each value lies in `bytes`, which are DELTA_LENGTH_BYTE_ARRAY.
std::optional<std::vector<ByteRange>> DecodeLengths(std::string_view bytes);

struct PrefixedValues {
  std::string bytes;  // End to end.
  std::vector<ByteRange> ranges;
};
// DELTA_BYTE_ARRAY, which may give up to `most` bytes.
std::optional<PrefixedValues> DecodePrefixed(std::string_view bytes, uint64_t most);

}  // namespace feedfs
