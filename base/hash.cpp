#include "base/hash.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <xxhash.h>
#ifdef FEEDFS_XXH_DISPATCH
#include <xxh_x86dispatch.h>  // Replaces the calls below with ones that pick AVX2 or AVX-512 at run time.
#endif

namespace feedfs {

std::string Hash128::ToHex() const { return fmt::format("{:016x}{:016x}", high, low); }

uint64_t HashTo64(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Hash128 HashTo128(std::string_view bytes, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.high64, hash.low64};
}

uint32_t Crc32(uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

}  // namespace feedfs
