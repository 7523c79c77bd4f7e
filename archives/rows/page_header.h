// The header before each page of a Parquet column.
#pragma once

#include "archives/codecs/byte_stream.h"

namespace feedfs {

struct PageHeader {
  // These are Parquet's numbers.
  enum Type { kData = 0, kIndex = 1, kDictionary = 2, kDataV2 = 3 };
  enum Encoding {
    kPlain = 0,
    kPlainDictionary = 2,
    kRuns = 3,
    kLengths = 6,
    kPrefixes = 7,
    kRunsDictionary = 8
  };

  // None if there is no sound one.
  static Result<std::optional<PageHeader>> Take(StreamCursor& in);

  uint32_t type = UINT32_MAX;
  uint32_t unpacked = UINT32_MAX;
  uint32_t packed = UINT32_MAX;
  std::optional<uint32_t> crc;
  uint32_t slots = 0;  // In a dictionary, values.
  uint32_t encoding = kPlain;
  // Of the levels: in version 1 their encodings, and in version 2 their sizes.
  uint32_t definition = 0;
  uint32_t repetition = 0;
  bool is_compressed = true;
};

}  // namespace feedfs
