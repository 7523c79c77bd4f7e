#include <numeric>

#include "prefetch/order/order.h"
#include "prefetch/order/stride.h"
#include "prefetch/seed/seed_search.h"
#include "prefetch/seed/shuffle.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using Kind = Shuffle::Kind;
using Numbers = std::vector<uint32_t>;

Numbers Permutation(const Shuffle& shuffle, uint32_t size) {
  Numbers items(size);
  std::iota(items.begin(), items.end(), 0);
  Permute(shuffle, items);
  return items;
}

TEST(Shuffle, MatchesTheLibraries) {
  EXPECT_EQ(Permutation({Kind::kTorch, 0}, 10), (Numbers{4, 1, 7, 5, 3, 9, 0, 8, 6, 2}));
  EXPECT_EQ(Permutation({Kind::kTorch, 42}, 10), (Numbers{2, 6, 1, 8, 4, 5, 0, 9, 3, 7}));
  EXPECT_EQ(Permutation({Kind::kTorch, 787846414}, 10), (Numbers{8, 0, 9, 1, 4, 5, 6, 3, 2, 7}));
  EXPECT_EQ(Permutation({Kind::kNumpyLegacy, 42}, 10), (Numbers{8, 1, 5, 0, 7, 2, 9, 4, 3, 6}));
  EXPECT_EQ(Permutation({Kind::kNumpyGenerator, 42}, 10), (Numbers{5, 6, 0, 7, 3, 2, 4, 9, 1, 8}));
  EXPECT_EQ(Permutation({Kind::kPython, 42}, 10), (Numbers{7, 3, 2, 8, 5, 6, 9, 4, 0, 1}));
}

TEST(Shuffle, ALoadersGeneratorRunsOnAcrossEpochs) {
  const Order::Ptr index = Order::Index("", {.end = 10}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Order::Ptr first = Order::Shuffled(index, {Kind::kTorch, 42, kLoaderDraws});
  EXPECT_EQ(first->files(), (Numbers{6, 5, 4, 0, 8, 9, 2, 1, 3, 7}));
  EXPECT_EQ(Order::After(first, first->LikelyNextEpoch().value())->files(),
            (Numbers{3, 6, 5, 8, 9, 4, 2, 0, 7, 1}));
}

TEST(Sieve, PassesJustWhatComesInOrder) {
  Random random(0);
  for (int round = 0; round < 2000; ++round) {
    const Shuffle shuffle{static_cast<Kind>(random.Below(4)), static_cast<uint32_t>(random.Below(1000)),
                          random.Below(3)};
    const Numbers order = Permutation(shuffle, 2 + random.Below(40));
    Numbers items;
    std::ranges::copy_if(order, std::back_inserter(items),
                         [&](uint32_t) { return items.empty() || random.OneIn(3); });
    if (random.OneIn(2) && items.size() > 2) items.erase(items.begin());
    Sieve sieve(order.size(), items);
    sieve.Passes({shuffle.kind, shuffle.seed + 1});
    ASSERT_TRUE(sieve.Passes(shuffle)) << round;
    if (items.size() < 2) continue;
    const size_t at = random.Below(items.size() - 1);
    std::swap(items[at], items[at + 1]);
    ASSERT_FALSE(Sieve(order.size(), items).Passes(shuffle)) << round;
  }
}

TEST(SeedSearch, EveryInstructionSetFindsTheSeed) {
  Random random(0);
  for (const Instructions instructions : AvailableInstructions()) {
    for (const uint32_t skip : {0U, kLoaderDraws}) {
      const auto seed = static_cast<uint32_t>(random.Below(uint64_t{1} << 32));
      const Numbers order = Permutation({Kind::kTorch, seed, skip}, 6'000'000 + random.Below(1000));
      std::vector<Shuffle> found;
      const auto note = [&](uint32_t candidate, uint32_t skipped) {
        found.push_back({Kind::kTorch, candidate, skipped});
      };

      const PairSearch search(order.size(), order[0], order[PairSearch::kSecondPlace], skip);
      for (uint32_t row = 0; row < search.rows(); ++row) search.SearchRow(row, instructions, note);
      EXPECT_THAT(std::exchange(found, {}), ElementsAre(Shuffle{Kind::kTorch, seed, skip}));

      Numbers seeds(8 * kSeedsAtOnce);
      std::iota(seeds.begin(), seeds.end(), seed - random.Below(seeds.size()));
      TrySeeds(seeds, {static_cast<uint32_t>(order.size()), order[0]}, instructions, note);
      EXPECT_THAT(found, ElementsAre(Shuffle{Kind::kTorch, seed, skip}));
    }
  }
}

TEST(Stride, ThreeBatchesTellAllTheRest) {
  Random random(0);
  for (int round = 0; round < 500; ++round) {
    const uint64_t repeats = random.OneIn(3) ? 3 : 1;
    const uint64_t ranks = 1 + random.Below(16);
    const uint64_t workers = 1 + random.Below(32);
    const uint64_t batch = (repeats > 1 ? 8 : 1) + random.Below(random.OneIn(2) ? 4 : 300);
    const uint64_t rank = random.Below(ranks);
    const uint64_t worker = random.Below(workers);
    const auto places = [&](uint64_t batches) {
      Numbers taken;
      for (uint64_t i = 0; i < batches * batch; ++i) {
        taken.push_back((rank + ranks * ((worker + i / batch * workers) * batch + i % batch)) / repeats);
      }
      taken.erase(std::ranges::unique(taken).begin(), taken.end());
      return taken;
    };
    const Numbers seen = places(repeats > 1 || batch < 4 ? 8 : 3);
    const std::optional<StrideFit> fit = FitStrideToEnd(seen);
    ASSERT_TRUE(fit) << round;
    const Numbers all = places(20);
    uint64_t turn = fit->turn;
    for (size_t i = seen.size(); i < all.size(); ++i)
      ASSERT_EQ(fit->stride.At(turn = fit->stride.After(turn)), all[i]) << round;
  }
}

TEST(Stride, StraysBeforeItAreIgnoredAndChanceIsNotFitted) {
  EXPECT_EQ(FitStrideToEnd(Numbers{3, 100, 102, 104, 106}).value().stride.step, 2);
  EXPECT_FALSE(FitStrideToEnd(Numbers{3, 100, 170, 901, 5003}));
}

}  // namespace
}  // namespace feedfs::test
