#include "cache/shared/shared_entry.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(SharedEntry, AnyPartCanBeReadAndNoDamageGoesUnseen) {
  const std::string bytes = Random(0).Bytes(kMiB + 70'000);
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const uint64_t size = random.OneIn(8) ? bytes.size() : 1 + random.Below(70'000);
    const ByteRange range = random.RangeIn(size, size);
    const SharedEntry entry = SharedEntry::At({seed, 1}, size, range.begin);
    const ByteRange part = range.Intersect(entry.block);
    const std::string whole =
        entry.Encode(std::string_view(bytes).substr(entry.block.begin, entry.block.size()));
    const ByteRange holding = entry.Holding(part).value_or(ByteRange{0, whole.size()});
    std::string stored = whole.substr(holding.begin, holding.size());
    ASSERT_EQ(stored.size(), holding.size());
    ASSERT_TRUE(entry.Decode(part, stored) == bytes.substr(part.begin, part.size())) << seed;

    for (const SharedEntry other :
         {SharedEntry{{seed, 2}, entry.block}, SharedEntry{{seed + 1, 1}, entry.block}}) {
      ASSERT_NE(other.Key(), entry.Key());
      ASSERT_FALSE(other.Decode(part, stored)) << seed;
    }
    ASSERT_FALSE(entry.Decode(part, std::string_view(stored).substr(0, random.Below(stored.size())))) << seed;
    stored[random.Below(stored.size())] ^= 16;
    ASSERT_FALSE(entry.Decode(part, stored)) << seed;
  }
}

}  // namespace
}  // namespace feedfs::test
