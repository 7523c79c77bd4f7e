// An announcement of ranges, against a plain list.
#include "prefetch/hints/announcement.h"

#include <set>

#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(FilePart, HoldsThePagesOfItsRange) {
  Random random(0);
  for (int i = 0; i < 1000; ++i) {
    const uint64_t begin = random.Below(uint64_t{1} << random.Below(44));
    const ByteRange range{begin, begin + 1 + random.Below(kMiB)};
    const ByteRange pages = FilePart::Of(1, range).range();
    ASSERT_TRUE(pages.Contains(range) && pages.size() < range.size() + 2 * FilePart::kPage);
  }
  EXPECT_EQ(FilePart::Of(1, {0, UINT64_MAX}).range().size(), FilePart::kLongest);
  EXPECT_FALSE(FilePart::Of(1, {uint64_t{1} << 50, UINT64_MAX}).is_range());
}

TEST(Announcement, EachRangeIsFetchedBeforeItsReadAndKnowsWhetherItComesAgain) {
  constexpr uint64_t kMemory = 2 * kMiB;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    std::vector<FilePart> order;
    std::multiset<FilePart> left;
    for (int i = 0; i < 4000; ++i) {
      const auto slot = static_cast<uint32_t>(random.Below(20'000));
      left.insert(order.emplace_back(FilePart{1 + slot % 3, 8 * slot, 1 + slot % 8}));
    }
    Announcement announcement;
    announcement.Append(order, {});
    std::map<FilePart, bool> window;
    std::set<FilePart> page_cache;
    uint64_t held = 0;
    for (const FilePart read : order) {
      announcement.Extend(kMemory, {}, [&](const WindowItem& item) {
        EXPECT_EQ(item.margin, 0);
        held += window.emplace(item.part, item.is_needed_again).second ? item.part.range().size() : 0;
        return item.part.range().size();
      });
      ASSERT_LE(held, kMemory + 8 * FilePart::kPage);
      left.erase(left.find(read));
      const auto fetched = window.extract(read);
      ASSERT_EQ(announcement.Take(read, {}), !fetched.empty());
      held -= fetched ? read.range().size() : 0;
      if (!page_cache.insert(read).second) continue;
      ASSERT_TRUE(fetched) << seed;
      ASSERT_EQ(fetched.mapped(), left.contains(read)) << seed;
    }
    EXPECT_EQ(announcement.parts_left(), 0);
  }
}

}  // namespace
}  // namespace feedfs::test
