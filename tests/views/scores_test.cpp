#include <filesystem>
#include <numeric>
#include <thread>

#include "tests/support/support.h"
#include "views/select/score_orders.h"
#include "views/store/score_store.h"

namespace feedfs::test {
namespace {

FileScore ScoreOf(uint64_t file, float value) { return {{file, ~file}, value}; }

TEST(ScoreStore, WritersAtOnceLoseNothingThroughCompactions) {
  const TempDir dir;
  const ScoreStore store = Must(ScoreStore::Locate(dir.path()));
  std::vector<std::jthread> writers;
  for (uint64_t writer = 0; writer < 3; ++writer) {
    writers.emplace_back([&, writer] {
      for (uint64_t round = 0; round < 200; ++round) {
        std::vector<FileScore> scores(400, ScoreOf(writer, -1));
        scores.push_back(ScoreOf(writer, static_cast<float>(round)));
        scores.push_back(ScoreOf(1000 * (writer + 1) + round, 7));
        EXPECT_OK(store.Add("loss", scores));
      }
    });
  }
  writers.clear();
  const Scores scores = Must(store.Load("loss"));
  EXPECT_EQ(scores.all().size(), 603);
  for (uint64_t writer = 0; writer < 3; ++writer) EXPECT_EQ(scores.Of(ScoreOf(writer, 0).file), 199);
  EXPECT_EQ(FilesBelow(dir.path()).size(), 1);
  EXPECT_LT(std::filesystem::file_size(store.PathOf("loss")), 2 * kMiB);
}

TEST(ScoreStore, DamageCostsOnlyItsRecord) {
  const TempDir dir;
  const ScoreStore store = Must(ScoreStore::Locate(dir.path()));
  ASSERT_OK(store.Add("loss", std::vector{ScoreOf(1, 1), ScoreOf(1, 2), ScoreOf(2, 3), ScoreOf(3, 4)}));
  FlipByte(store.PathOf("loss"), 3);
  FlipByte(store.PathOf("loss"), 2 * 24 + 17);
  std::filesystem::resize_file(store.PathOf("loss"), 5 * 24 - 5);
  ASSERT_OK(store.Add("loss", std::vector{ScoreOf(4, 5)}));
  const Scores scores = Must(store.Load("loss"));
  std::vector<float> values;
  for (const FileScore& score : scores.all()) values.push_back(score.value);
  EXPECT_THAT(values, ElementsAre(1, 3, 5));
}

TEST(ScoreStore, RefusesOtherNamesAndLaterVersions) {
  const TempDir dir;
  const ScoreStore store = Must(ScoreStore::Locate(dir.path()));
  for (const char* name : {"", "../x", "Loss", "1a", "size", "label", "a b"})
    EXPECT_FALSE(store.Add(name, {}).ok()) << name;
  ASSERT_OK(store.Add("a_1", {}));
  WriteFile(store.PathOf("a_1"), "feedfs scores 2\n12345678");
  EXPECT_THAT(store.Load("a_1").status().message(), HasSubstr("upgrade"));
  EXPECT_THAT(store.Add("a_1", {}).message(), HasSubstr("upgrade"));
}

TEST(Coverage, BandsTakeTurnsAndTheHardestComeLast) {
  std::vector<double> scores(2000, 0.5);
  for (int band = 0; band < 50; ++band)
    scores.insert(scores.end(), 3, band + (band == 0 ? 0 : band == 49 ? 1 : 0.5));
  scores.insert(scores.end(), {9000, 70, 800});
  Strata strata(1, std::vector<uint32_t>(scores.size()));
  std::iota(strata[0].begin(), strata[0].end(), 0);
  OrderForCoverage(scores, 3, strata);
  std::map<int, int> by_band;
  for (size_t i = 0; i < 150; ++i) {
    ++by_band[static_cast<int>(scores[strata[0][i]])];
    if (i == 9) {
      EXPECT_GT(by_band.rbegin()->first - by_band.begin()->first, 35);
    }
  }
  EXPECT_THAT(by_band, testing::AllOf(testing::SizeIs(50), testing::Each(testing::Pair(testing::_, 3))));
  EXPECT_THAT(std::vector(strata[0].end() - 3, strata[0].end()), ElementsAre(2151, 2152, 2150));
}

}  // namespace
}  // namespace feedfs::test
