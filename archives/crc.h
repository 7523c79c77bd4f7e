// The CRC-32 of zip and gzip.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace feedfs {

// Goes on from `crc`, which is 0 at first.
uint32_t Crc32(uint32_t crc, std::string_view bytes);

// The CRC of bytes that come in any order, and perhaps more than once. Not thread-safe.
class ScatteredCrc {
 public:
  void Add(uint64_t offset, std::string_view bytes);
  // None until every byte from 0 to `size` has come.
  std::optional<uint32_t> Of(uint64_t size) const;

 private:
  struct Stretch {
    uint64_t end;
    uint32_t crc;
  };
  void AddNew(uint64_t offset, std::string_view bytes);

  std::map<uint64_t, Stretch> stretches_;  // By their beginning. None touches another.
};

}  // namespace feedfs
