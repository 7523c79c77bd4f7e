// Everything below the FUSE layer, together.
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "catalog/listing_store.h"
#include "dataset/file_reader.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using State = FillProgress::State;
// Large beside the cache's index, which counts too, and grows while a reader of it is kept off the cores.
constexpr uint64_t kSampleSize = 64 * kKiB;

class PrefetcherTest : public ::testing::Test {
 protected:
  std::vector<std::string> AddFolder(const std::string& folder, int count) {
    std::vector<std::string> paths;
    for (int i = 0; i < count; ++i)
      source_.Put(paths.emplace_back(fmt::format("{}/{:04}", folder, i)), bytes_);
    return paths;
  }
  void Mount(uint64_t cache_size) {
    reader_.reset();
    prefetcher_.reset();
    fetcher_.reset();
    disk_.reset();
    catalog_ = Must(ListingStore(dir_.path()).Load(source_, {})).catalog;
    disk_ = OpenCache(dir_ / "blocks", cache_size);
    fetcher_.emplace(source_, std::vector<CacheDisk>{{disk_}}, FetcherConfig());
    prefetcher_.emplace(*catalog_, *fetcher_);
    reader_.emplace(*catalog_, *fetcher_, *prefetcher_);
    fetcher_->Start();
    prefetcher_->JudgeStaleness();
  }
  std::string Read(const std::string& path, ByteRange range = {0, kSampleSize}) {
    Answer answer;
    reader_->Read(Must(catalog_->Resolve(path)), range, 1, answer.callback());
    return Must(answer.Wait());
  }
  // Returns the bytes downloaded meanwhile.
  uint64_t ReadAll(std::span<const std::string> paths) {
    const uint64_t before = source_.bytes_sent();
    for (const std::string& path : paths) EXPECT_TRUE(Read(path) == bytes_);
    Settle();
    return source_.bytes_sent() - before;
  }
  void Settle() {
    EXPECT_TRUE(Eventually([&] {
      return std::ranges::all_of(prefetcher_->auto_filler().Fills(),
                                 [](const auto& fill) { return fill->progress().finished(); });
    }));
  }
  FillProgress Warm(const std::string& path) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // Times of use are in milliseconds.
    const auto fill = prefetcher_->Warm(Must(catalog_->Resolve(path)));
    EXPECT_TRUE(Eventually([&] { return fill->progress().finished(); }));
    return fill->progress();
  }

  const TempDir dir_;
  Random random_{1};
  const std::string bytes_ = random_.Bytes(kSampleSize);
  MemorySource source_;
  std::unique_ptr<Catalog> catalog_;
  std::shared_ptr<DiskCache> disk_;
  std::optional<Fetcher> fetcher_;
  std::optional<Prefetcher> prefetcher_;
  std::optional<FileReader> reader_;
};

TEST_F(PrefetcherTest, ATreeFitsOnceACacheThatWasLateHasOpened) {
  AddFolder("train", 4);
  catalog_ = Must(ListingStore(dir_.path()).Load(source_, {})).catalog;
  const CacheDisk late{nullptr, [&](const auto&, const auto&) { return OpenCache(dir_ / "blocks", kGiB); }};
  Fetcher fetcher(source_, {late}, FetcherConfig());
  const ReadAhead read_ahead(*catalog_, fetcher);
  EXPECT_FALSE(read_ahead.TreeFits());
  fetcher.Start();
  EXPECT_TRUE(Eventually([&] { return read_ahead.TreeFits(); }));
}

TEST_F(PrefetcherTest, ASmallFileIsFetchedWholeAndALargeOneIsNot) {
  source_.Put("small", std::string(3 * kMiB, 's'));
  source_.Put("large", std::string(16 * kMiB, 'l'));
  Mount(kGiB);
  EXPECT_EQ(Read("small", {0, 1}) + Read("small", {3 * kMiB - 1, 3 * kMiB}), "ss");
  EXPECT_EQ(Read("large", {0, 1}) + Read("large", {16 * kMiB - 1, 16 * kMiB}), "ll");
  EXPECT_EQ(source_.calls().size(), 3);
  EXPECT_EQ(source_.bytes_sent(), 3 * kMiB + 2 * kTouchSize);
}

TEST_F(PrefetcherTest, AnEpochFillsItsFolderOnceAndNothingElse) {
  std::vector<std::string> train = AddFolder("train", 600);
  AddFolder("test", 100);
  Mount(kGiB);
  random_.Shuffle(train);
  EXPECT_EQ(ReadAll(std::span(train).first(20)), 20 * kSampleSize);
  EXPECT_EQ(ReadAll(std::span(train).subspan(20, 40)), 580 * kSampleSize);
  Mount(kGiB);
  EXPECT_EQ(ReadAll(train), 0);
}

TEST_F(PrefetcherTest, WhatDoesNotFitIsNotFilled) {
  std::vector<std::string> train = AddFolder("train", 600);
  Mount(256 * kSampleSize);
  random_.Shuffle(train);
  EXPECT_EQ(ReadAll(std::span(train).first(100)), 100 * kSampleSize);
  EXPECT_EQ(prefetcher_->auto_filler().Fills().at(0)->state(), State::kTooLarge);
}

// Each folder fits the cache by itself, which tempts its fill to evict the others.
TEST_F(PrefetcherTest, PassesInOrderOverMoreThanFitsKeepTheirShare) {
  std::vector<std::string> all;
  for (int i = 0; i < 8; ++i) std::ranges::copy(AddFolder(std::to_string(i), 128), std::back_inserter(all));
  Mount(512 * kSampleSize);
  ReadAll(all);
  for (int epoch = 0; epoch < 4; ++epoch) {
    if (epoch == 3) Mount(512 * kSampleSize);
    const size_t before = source_.calls().size();
    ReadAll(all);
    // A predictor that is held up fetches some of them a second time, which is not the cache's fault.
    const std::vector<MemorySource::Call> calls = source_.calls();
    std::set<std::string> missed;
    for (const MemorySource::Call& call : std::span(calls).subspan(before)) missed.insert(call.key);
    EXPECT_LT(missed.size(), 0.58 * 1024) << epoch;
  }
}

TEST_F(PrefetcherTest, AShuffledEpochOverANewFolderDisplacesTheOld) {
  AddFolder("old", 400);
  std::vector<std::string> fresh = AddFolder("new", 400);
  Mount(512 * kSampleSize);
  ASSERT_EQ(Warm("old").state, State::kDone);
  random_.Shuffle(fresh);
  Mount(512 * kSampleSize);
  EXPECT_EQ(ReadAll(std::span(fresh).first(60)), 400 * kSampleSize);
  EXPECT_EQ(ReadAll(fresh), 0);
}

TEST_F(PrefetcherTest, OldVersionsMakeWayWhenTheSnapshotFits) {
  AddFolder("data", 400);
  Mount(512 * kSampleSize);
  ASSERT_EQ(Warm("data").state, State::kDone);
  const std::vector<std::string> paths = AddFolder("data", 400);
  Mount(512 * kSampleSize);
  ReadAll(paths);
  EXPECT_EQ(ReadAll(paths), 0);
}

TEST_F(PrefetcherTest, AFillIsRepeatedIfTheCacheLosesIt) {
  std::vector<std::string> train = AddFolder("train", 600);
  random_.Shuffle(train);
  Mount(kGiB);
  ReadAll(std::span(train).first(60));
  for (const std::string& path : FilesBelow(dir_.path(), ".data")) std::filesystem::remove(path);
  // They can be read until they are closed.
  ASSERT_TRUE(Eventually([&] {
    return std::ranges::none_of(std::filesystem::directory_iterator("/proc/self/fd"), [&](const auto& fd) {
      std::error_code closed;
      return std::filesystem::read_symlink(fd, closed).string().ends_with(".data (deleted)");
    });
  }));
  ReadAll(std::span(train).subspan(60, 200));
  EXPECT_EQ(ReadAll(std::span(train).subspan(260)), 0);
}

TEST_F(PrefetcherTest, ScatteredReadsFillTheFile) {
  const std::string tokens = random_.Bytes(96 * kMiB);
  source_.Put("tokens.bin", tokens);
  Mount(kGiB);
  for (int i = 0; i < 40; ++i) {
    const ByteRange range = random_.RangeIn(tokens.size(), 4096);
    ASSERT_TRUE(Read("tokens.bin", range) == tokens.substr(range.begin, range.size()));
  }
  Settle();
  EXPECT_EQ(source_.bytes_sent(), tokens.size());
}

TEST_F(PrefetcherTest, WarmGoesOnPastAChangedObjectAndSaysSo) {
  AddFolder("data", 50);
  Mount(kGiB);
  source_.Put("data/0000", "changed");
  const FillProgress progress = Warm("data");
  EXPECT_EQ(progress.state, State::kFailed);
  EXPECT_THAT(progress.problem, HasSubstr("data/0000"));
  EXPECT_EQ(progress.cached_bytes, 49 * kSampleSize);
}

}  // namespace
}  // namespace feedfs::test
