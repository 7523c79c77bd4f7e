#include <numeric>

#include "tests/views/cook.h"
#include "views/select/sampling.h"

namespace feedfs::test {
namespace {

TEST(Apportion, IsWithinOneOfTheShareAndNeverShrinks) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    std::vector<uint64_t> sizes(1 + random.Below(9));
    for (uint64_t& size : sizes) size = random.Below(random.OneIn(3) ? 100 : 5);
    const uint64_t total = std::reduce(sizes.begin(), sizes.end());
    std::vector<uint64_t> before(sizes.size());
    for (uint64_t count = 1; count <= total; ++count) {
      const std::vector<uint64_t> given = Apportion(sizes, count);
      ASSERT_EQ(std::reduce(given.begin(), given.end()), count);
      for (size_t i = 0; i < sizes.size(); ++i) {
        ASSERT_GE(given[i], std::max(before[i], sizes[i] * count / total)) << "seed " << seed;
        ASSERT_LE(given[i], (sizes[i] * count + total - 1) / total) << "seed " << seed;
      }
      before = given;
    }
  }
  EXPECT_THAT(Apportion(std::vector<uint64_t>{91, 9}, 10), ElementsAre(9, 1));
}

TEST(Sampling, SizesAndShares) {
  EXPECT_EQ(Must(SampleSize::Parse("12.5%")).Of(1001), 125);
  EXPECT_EQ(Must(SampleSize::Parse(".5 %")).Of(300), 2);
  EXPECT_EQ(Must(SampleSize::Parse("7")).Of(3), 7);
  EXPECT_EQ(Must(SampleSize::Parse("1.5 GiB")).bytes(), 3 * kGiB / 2);
  for (const char* bad : {"0", "0%", "101%", "0.1", "-5", "ten", "%", "1e3", "1.x%", "10k", "0G", "", "5Q"})
    EXPECT_FALSE(SampleSize::Parse(bad).ok()) << bad;
  for (const char* good : {"a=80,b=20", "a=.8, b=0.2", "a=80%,b=20%", "a=3,b=1", "a=33.33,b=33.33,c=33.33"}) {
    EXPECT_OK(Splitter::Parse(good).status());
  }
  for (const char* bad :
       {"a=80,b=10", "a=50,a=50", "a=100,b=0", "80,20", "..=50,b=50", "a/b=100", "a=5%,b=5%", "a=80,b=20,"}) {
    EXPECT_FALSE(Splitter::Parse(bad).ok()) << bad;
  }
}

Paths Numbered(int count) {
  Paths paths;
  for (int i = 0; i < count; ++i) paths.push_back(std::to_string(i % 3) + "/" + std::to_string(i));
  return paths;
}

// Stored recipes are run again by later versions and on other machines, so these must never change.
TEST(Sampling, TheSameSeedDrawsTheSameForEver) {
  EXPECT_EQ(
      Outcome(Numbered(100), {.sample = "14", .split = "a=50,b=50"}),
      "a/0/30 a/0/45 a/0/84 a/1/34 a/1/85 a/2/59 a/2/65 a/2/8 b/0/18 b/0/57 b/1/4 b/1/91 b/2/35 b/2/53");
  EXPECT_EQ(
      Outcome(Numbered(100), {.sample = "14", .split = "a=50,b=50", .seed = 1}),
      "a/0/0 a/1/34 a/2/26 a/2/80 a/2/92 b/0/63 b/0/72 b/0/87 b/0/99 b/1/43 b/1/52 b/1/82 b/1/91 b/2/41");
  // Here the plain draw would leave b without the class 0.
  EXPECT_EQ(Outcome(Numbered(100), {.sample = "7", .split = "a=50,b=50"}),
            "a/0/30 a/0/45 a/1/85 a/2/8 b/0/57 b/1/91 b/2/53");
}

TEST(Sampling, ASplitMeetsItsSharesAlsoOfASampleAndOfAnEarlierSplit) {
  const Recipe recipe{.group = "{stem}", .sample = "50%", .split = "a=80,b=20"};
  const auto first = Must(Cook({InputOf(Numbered(8000))}, recipe));
  EXPECT_NEAR(Must(first->Resolve("b")).files, 800, 80);
  Input part = InputOf(first);
  part.top = Must(first->Resolve("a"));
  EXPECT_NEAR(Must(Must(Cook({part}, recipe))->Resolve("b")).files, 320, 50);
}

TEST(Sampling, AFileHasOneGroup) {
  EXPECT_THAT(Outcome({"a"}, {.group = "{label}", .split = "x=100"}, {"f,label\na,dog\na,cat"}),
              HasSubstr("puts 'a' into both 'dog' and 'cat'"));
}

}  // namespace
}  // namespace feedfs::test
