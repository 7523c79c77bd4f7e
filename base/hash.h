// XXH3, for checksums and identities. The values are stored, so they must never change.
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

}  // namespace feedfs
