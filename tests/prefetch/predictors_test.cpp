// The predictors by themselves: reads in, advice out.
#include <fmt/format.h>

#include "prefetch/fill/epoch_detector.h"
#include "prefetch/readahead/large_files.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

class EpochTest : public ::testing::Test {
 protected:
  EpochTest() {
    std::vector<ListedObject> objects = {{"labels.csv"}};
    for (int i = 0; i < 5000; ++i) {
      for (const char* split : {"train", "val", "test"})
        objects.push_back({fmt::format("{}/{}/{:04}", split, i % 10, i)});
      objects.push_back({fmt::format("flat/{:04}", i)});
      objects.push_back({fmt::format("flat/thumbnails/{:04}", i)});
    }
    catalog_ = CatalogOf(objects);
    detector_.emplace(*catalog_);
  }

  std::vector<Entry> FilesOf(const std::vector<std::string>& prefixes) const {
    std::vector<Entry> files;
    EXPECT_OK(catalog_->ForEachFile(0, catalog_->root().end, [&](const Entry& file, std::string_view path) {
      if (std::ranges::any_of(prefixes, [&](const auto& prefix) { return path.starts_with(prefix); }))
        files.push_back(file);
      return true;
    }));
    return files;
  }
  std::vector<Entry> Shuffled(const std::vector<std::string>& prefixes, uint64_t seed = 1) const {
    std::vector<Entry> files = FilesOf(prefixes);
    Random(seed).Shuffle(files);
    return files;
  }

  // As the Prefetcher does, passes on the reads that no scope covers. Returns the scopes' paths, sorted.
  std::vector<std::string> Replay(const std::vector<Entry>& files, Duration pace = {}) {
    std::vector<Scope> scopes;
    std::vector<std::string> paths;
    TimePoint now;
    for (const Entry& file : files) {
      if (std::ranges::any_of(scopes, [&](const Scope& scope) { return scope.Covers(file); })) continue;
      ++uncovered_;
      const std::optional<Epoch> epoch = detector_->OnFileRead(file, now += pace);
      if (!epoch) continue;
      shuffled_ = epoch->shuffled;
      for (const Scope& scope : epoch->scopes) {
        scopes.push_back(scope);
        paths.push_back(Must(catalog_->PathOf(scope.top)) + (scope.shallow ? "/*" : ""));
      }
    }
    std::ranges::sort(paths);
    return paths;
  }

  std::unique_ptr<Catalog> catalog_;
  std::optional<EpochDetector> detector_;
  size_t uncovered_ = 0;
  bool shuffled_ = false;
};

TEST_F(EpochTest, FindsTheFolderThatIsShuffledDespiteAStrayRead) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    detector_.emplace(*catalog_);
    std::vector<Entry> files = Shuffled({"train/"}, seed);
    files.insert(files.begin(), Must(catalog_->Resolve("labels.csv")));
    ASSERT_THAT(Replay(files), ElementsAre("train")) << seed;
    ASSERT_TRUE(shuffled_);
  }
}

TEST_F(EpochTest, LeavesOutWhatIsEvidentlyNotRead) {
  EXPECT_THAT(Replay(Shuffled({"train/3", "train/7"})), ElementsAre("train/3", "train/7"));
  EXPECT_THAT(Replay(Shuffled({"train/", "val/"})), ElementsAre("train", "val"));
  EXPECT_THAT(Replay(Shuffled({"flat/0", "flat/1"})), ElementsAre("flat/*"));
}

TEST_F(EpochTest, APassInOrderWidensAtTheThirdFolder) {
  EXPECT_THAT(Replay(FilesOf({"val/"})), ElementsAre("val", "val/0", "val/1"));
  EXPECT_LE(uncovered_, 2 * EpochDetector::kFilesForEpoch + 8);
  EXPECT_FALSE(shuffled_);
}

TEST_F(EpochTest, BrowsingIsNoEpoch) {
  std::vector<Entry> files = Shuffled({"train/"});
  EXPECT_THAT(Replay(files, std::chrono::seconds(10)), ElementsAre());
  detector_.emplace(*catalog_);
  for (size_t i = 30; i < files.size(); ++i) files[i] = files[i % 30];
  EXPECT_THAT(Replay(files), ElementsAre());
}

constexpr uint64_t kBudget = 128 * kMiB;
constexpr uint64_t kKernelRead = 128 * kKiB;
const Entry kFile{.id = 1, .size = 100 * kGiB};

LargeFiles::Advice ReadAt(LargeFiles& files, uint64_t offset, const Entry& file = kFile) {
  return files.OnRead(file, {offset, offset + kKernelRead}, {});
}

TEST(LargeFiles, TheWindowGrowsInProportionAndHasNoHoles) {
  LargeFiles files([] { return kBudget; });
  uint64_t fetched_to = 0;
  LargeFiles::Advice last;
  for (uint64_t at = 0; at < 256 * kMiB; at += kKernelRead) {
    const LargeFiles::Advice advice = ReadAt(files, at);
    if (advice.ahead.empty()) continue;
    ASSERT_EQ(advice.ahead.begin, fetched_to == 0 ? at + kKernelRead : fetched_to);
    fetched_to = advice.ahead.end;
    ASSERT_LE(fetched_to, std::min(5 * (at + kKernelRead), at + kKernelRead + kBudget));
    last = advice;
  }
  EXPECT_EQ(fetched_to, 256 * kMiB + kBudget);
  EXPECT_EQ(last.request_size, 4 * kMiB);
}

TEST(LargeFiles, NothingIsAskedForTwiceAfterAHeadStart) {
  LargeFiles files([] { return kBudget; });
  EntryId id = 0;
  for (const uint64_t size : {6 * kMiB, 6 * kMiB, 6 * kMiB, 200 * kMiB}) {
    const Entry file{.id = ++id, .size = size};
    uint64_t fetched_to = ReadAt(files, 0, file).ahead.end;
    ASSERT_EQ(fetched_to > 0, id > 2);
    for (uint64_t at = kKernelRead; at < size; at += kKernelRead) {
      const ByteRange ahead = ReadAt(files, at, file).ahead;
      if (ahead.empty()) continue;
      ASSERT_EQ(ahead.begin, std::max(fetched_to, at + kKernelRead)) << id;
      fetched_to = ahead.end;
    }
    EXPECT_EQ(fetched_to, size);
  }
}

TEST(LargeFiles, ReadsThatArriveOutOfOrderAreOneStream) {
  LargeFiles files([] { return kBudget; });
  Random random(1);
  uint64_t fetched_to = 0;
  for (uint64_t base = 0; base < 256 * kMiB; base += 16 * kKernelRead) {
    std::vector<uint64_t> order(16);
    std::iota(order.begin(), order.end(), 0);
    random.Shuffle(order);
    for (const uint64_t i : order)
      fetched_to = std::max(fetched_to, ReadAt(files, base + i * kKernelRead).ahead.end);
  }
  EXPECT_GT(fetched_to, 256 * kMiB + 0.8 * kBudget);
}

TEST(LargeFiles, ARunAfterLongOnesStartsWithTheirLength) {
  LargeFiles files([] { return kBudget; });
  const Entry file{.id = 1, .size = 4 * kGiB};
  for (int run = 1; run <= 4; ++run) {
    const uint64_t begin = (5 - run) * 500 * kMiB;
    uint64_t first_window = 0;
    for (uint64_t at = begin; at < begin + 50 * kMiB; at += kKernelRead) {
      const LargeFiles::Advice advice = ReadAt(files, at, file);
      if (first_window == 0 && !advice.ahead.empty()) first_window = advice.ahead.size();
    }
    EXPECT_TRUE(run == 1 ? first_window <= 2 * kMiB : first_window > 32 * kMiB && first_window <= 50 * kMiB)
        << first_window;
  }
}

TEST(LargeFiles, StreamsShareTheBudget) {
  LargeFiles files([] { return kBudget; });
  for (uint64_t at = 0; at < 64 * kMiB; at += kKernelRead) {
    for (uint64_t stream = 0; stream < 8; ++stream) {
      const ByteRange ahead = ReadAt(files, stream * kGiB + at).ahead;
      ASSERT_TRUE(ahead.empty() || ahead.end <= stream * kGiB + at + kKernelRead + kBudget / 7);
    }
  }
}

TEST(LargeFiles, JumpsAreScatteredButColumnsAreNot) {
  LargeFiles jumping([] { return kBudget; });
  LargeFiles striding([] { return kBudget; });
  Random random(1);
  int scattered = 0;
  for (uint64_t i = 0; i < 100; ++i) {
    const LargeFiles::Advice jump = ReadAt(jumping, random.Below(kFile.size - kKernelRead));
    scattered += jump.scattered ? 1 : 0;
    // A Parquet reader: the footer, then one column of each row group.
    const LargeFiles::Advice column = ReadAt(striding, i == 0 ? kFile.size - kKernelRead : i * 64 * kMiB);
    EXPECT_TRUE(jump.ahead.empty() && column.ahead.empty() && !column.scattered);
  }
  EXPECT_GT(scattered, 0);
}

TEST(LargeFiles, ScatteredReadsThatCannotBeKeptNeverJoinByChance) {
  const Entry file{.id = 1, .size = 32 * kMiB};
  for (uint64_t seed = 0; seed < 20; ++seed) {
    LargeFiles files([] { return kBudget; });
    Random random(seed);
    for (int i = 0; i < 1000; ++i) {
      const uint64_t at = RoundDown(random.Below(file.size - kKernelRead), 4 * kKiB);
      const auto advice = files.OnRead(file, {at, at + kKernelRead}, {}, {0, true});
      ASSERT_TRUE(i < 16 || advice.ahead.empty()) << seed << " " << i;
    }
  }
}

TEST(LargeFiles, ACheckpointThatCannotBeKeptIsReadAheadAsEarly) {
  LargeFiles files([] { return kBudget; });
  Random random(1);
  for (int run = 0; run < 50; ++run) {
    const uint64_t begin = random.Below(1000) * 64 * kMiB + run * kMiB;
    for (uint64_t read = 0; read < 64; ++read) {
      const uint64_t at = begin + read * kKernelRead;
      ASSERT_TRUE(files.OnRead(kFile, {at, at + kKernelRead}, {}, {0, true}).is_streaming || read < 3) << run;
    }
  }
}

TEST(LargeFiles, JumpsOverShardsAreCountedTogether) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    LargeFiles files([] { return kBudget; });
    Random random(seed);
    uint64_t suspected = 0;
    for (uint64_t jumps = 1; jumps <= 20 * 16; ++jumps) {
      const Entry shard{.id = random.Below(20), .size = 32 * kMiB};
      suspected += ReadAt(files, random.Below(shard.size - kKernelRead), shard).suspected ? shard.size : 0;
      ASSERT_LE(suspected, jumps * kSmallFile) << seed;
    }
    EXPECT_GE(suspected, 18 * (32 * kMiB)) << seed;  // At half the jumps that one needs by itself.
  }
}

TEST(LargeFiles, LookingOneThingUpInEachFileIsNoShuffle) {
  LargeFiles files([] { return kBudget; });
  for (EntryId id = 0; id < 100; ++id) {
    const Entry video{.id = id, .size = 8 * kMiB};
    for (const uint64_t at : {uint64_t{0}, video.size - kKernelRead, video.size / 2})
      ASSERT_FALSE(ReadAt(files, at, video).suspected);
  }
}

}  // namespace
}  // namespace feedfs::test
