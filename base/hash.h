// Checksums and identities. XXH3's values are stored, so they must never change.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace feedfs {

struct Hash128 {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Hash128&) const = default;
  std::string ToHex() const;
};

uint64_t HashTo64(std::string_view bytes, uint64_t seed = 0);
Hash128 HashTo128(std::string_view bytes, uint64_t seed = 0);
// As in zip and gzip. It goes on from `crc`, which is 0 at first.
uint32_t Crc32(uint32_t crc, std::string_view bytes);

}  // namespace feedfs
