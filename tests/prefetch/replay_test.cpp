#include <fmt/format.h>

#include "tests/prefetch/replay.h"

namespace feedfs::test {
namespace {

using Kind = Shuffle::Kind;
using JobState = JobReport::State;

struct Data {
  // `form` takes a class and a sample.
  Data(size_t samples, const std::vector<std::string>& forms) {
    std::vector<ListedObject> objects;
    for (const std::string& form : forms) {
      for (size_t i = 0; i < samples; ++i)
        objects.push_back({fmt::format(fmt::runtime(form), i % 20, i), "v", 40'000});
    }
    catalog = CatalogOf(objects);
  }

  Files In(std::string_view folder) const {
    const Entry top = Must(catalog->Resolve(folder));
    Files files;
    EXPECT_OK(catalog->ForEachFile(top.id, top.end, [&](const Entry& file, std::string_view) {
      files.push_back(file.id);
      return true;
    }));
    return files;
  }

  std::unique_ptr<Catalog> catalog;
};

const Data& Large() {
  static const Data kData(1'000'000, {"{:02}/{:07}.jpg"});
  return kData;
}

const Data& Small() {
  static const Data kData(8000, {"train/{:02}/{:05}.jpg", "val/{:02}/{:05}.jpg"});
  return kData;
}

Files Shuffled(Files files, const Shuffle& shuffle) {
  Permute(shuffle, files);
  return files;
}

Files Unguessable(Files files, uint64_t seed = 0) {
  Random(seed).Shuffle(files);
  return files;
}

Files Slice(const Files& files, size_t begin, size_t end, size_t step = 1) {
  Files part;
  for (size_t i = begin; i < std::min(end, files.size()); i += step) part.push_back(files[i]);
  return part;
}

class UnknownSeed : public testing::TestWithParam<std::pair<size_t, size_t>> {};

TEST_P(UnknownSeed, IsFoundWithAnyBatchSizeAndWorkers) {
  const auto [batch, workers] = GetParam();
  static const Files kAll = Large().In("");
  const size_t samples = 3000 + 400 * workers;
  const auto seed = static_cast<uint32_t>(3'000'000'000 + 7919 * batch + workers);
  Replay replay(*Large().catalog);
  const size_t waits =
      replay.Run({{Slice(Shuffled(kAll, {Kind::kTorch, seed}), 0, samples), batch, workers}});
  EXPECT_THAT(replay.predictor.Report(replay.now).at(0).order, HasSubstr(std::to_string(seed)));
  EXPECT_LT(waits, 300 * std::max<size_t>(workers, 1));
  EXPECT_LT(waits, samples / 3);
}

INSTANTIATE_TEST_SUITE_P(Replay, UnknownSeed,
                         testing::Values(std::pair(64, 4), std::pair(1, 3), std::pair(37, 5),
                                         std::pair(16, 32), std::pair(100, 2), std::pair(512, 2),
                                         std::pair(32, 0)));

TEST(Replay, AnUnknownSeedOfALoadersOwnGeneratorIsFound) {
  Replay replay(*Large().catalog);
  EXPECT_LT(
      replay.Run({{Slice(Shuffled(Large().In(""), {Kind::kTorch, 2'718'281'828, kLoaderDraws}), 0, 4000)}}),
      800);
}

TEST(Replay, ASmallDatasetsSeedIsFoundByASweep) {
  Replay replay(*Small().catalog);
  EXPECT_LT(replay.Run({{Shuffled(Small().In("train"), {Kind::kTorch, 5'551'212})}}), 1500);
}

TEST(Replay, WorkersThatRestForLongStayPartOfTheSearch) {
  Replay replay(*Large().catalog);
  const Files files = Slice(Shuffled(Large().In(""), {Kind::kTorch, 4'000'000'007}), 0, 1500);
  EXPECT_LT(replay.Run({{.samples = files, .batch = 50, .workers = 3, .collating = std::chrono::seconds(4)}}),
            500);
}

TEST(Replay, RanksAreFollowedAcrossEpochsAndValidation) {
  Replay replay(*Small().catalog);
  for (uint32_t epoch = 0; epoch < 3; ++epoch) {
    std::vector<Loader> train;
    std::vector<Loader> val;
    // Ranks 0 and 3 are on other machines.
    for (const int rank : {1, 2}) {
      train.push_back(
          {Slice(Shuffled(Small().In("train"), {Kind::kTorch, epoch}), rank, SIZE_MAX, 4), 50, 2, rank});
      val.push_back({Slice(Small().In("val"), rank, SIZE_MAX, 4), 100, 2, rank});
    }
    EXPECT_LE(replay.Run(train), epoch == 0 ? 100 : 15) << epoch;
    EXPECT_LE(replay.Run(val), 250 >> (2 * epoch)) << epoch;
  }
  EXPECT_LT(replay.downloads, 3 * 8000 * 1.1);
}

TEST(Replay, RepeatedAugmentationIsFollowed) {
  for (const size_t ranks : {2, 8}) {
    Files repeated;
    for (const FileNumber file : Shuffled(Small().In("train"), {Kind::kTorch, 7}))
      repeated.insert(repeated.end(), 3, file);
    Replay replay(*Small().catalog);
    EXPECT_LT(replay.Run({{Slice(repeated, 1, 8000, ranks), 32, 2}}), 150) << ranks;
    EXPECT_LT(replay.wasted(), 2 * 300) << ranks;
  }
}

TEST(Replay, RanksThatRepeatEachOthersFilesKeepToTheirOwnLanes) {
  Replay replay(*Small().catalog);
  replay.page_cache_files = 500;
  for (uint32_t epoch = 0; epoch < 3; ++epoch) {
    Files repeated;
    for (const FileNumber file : Shuffled(Small().In("train"), {Kind::kTorch, epoch}))
      repeated.insert(repeated.end(), 3, file);
    EXPECT_LT(replay.Run(
                  {{Slice(repeated, 0, 7936, 2), 32, 2, 1, 10}, {Slice(repeated, 1, 7936, 2), 32, 2, 2, 20}}),
              epoch == 0 ? 120 : 40)
        << epoch;
  }
}

TEST(Replay, AGeneratorThatRunsOnIsFollowedByWorkersThatPersist) {
  const Files all = Small().In("train");
  Shuffle shuffle{Kind::kTorch, static_cast<uint32_t>(6148914691236517205 - 1), kLoaderDraws};
  Loader loader{.batch = 16, .workers = 3};
  for (int epoch = 0; epoch < 3; ++epoch, shuffle.skip += 2 * (all.size() - 1))
    std::ranges::copy(Shuffled(all, shuffle), std::back_inserter(loader.samples));
  EXPECT_LT(Replay(*Small().catalog).Run({loader}), 100);
}

TEST(Replay, OtherLibrariesShufflesAreFollowedAsTheyRunOn) {
  for (Shuffle shuffle :
       {Shuffle{Kind::kNumpyLegacy, 42}, {Kind::kNumpyGenerator, 17}, {Kind::kPython, 1234}}) {
    Replay replay(*Small().catalog);
    Files files = Small().In("train");
    for (int epoch = 0; epoch < 3; ++epoch) {
      shuffle.skip += Permute(shuffle, files);
      EXPECT_LE(replay.Run({{.samples = files, .workers = 0, .first_thread = 5}}), epoch < 2 ? 60 : 4)
          << shuffle.Describe();
    }
  }
}

TEST(Replay, AJobThatResumesInMidEpochIsRecognised) {
  Replay replay(*Large().catalog);
  EXPECT_LT(replay.Run({{Slice(Shuffled(Large().In(""), {Kind::kTorch, 42 + 57}), 640'003, 672'000, 8)}}),
            200);
}

TEST(Replay, TwoJobsAreToldApart) {
  Replay replay(*Small().catalog);
  replay.page_cache_files = SIZE_MAX;
  const Files all = Small().In("train");
  EXPECT_LT(replay.Run(
                {{Shuffled(all, {Kind::kTorch, 1}), 32, 4, 1}, {Shuffled(all, {Kind::kPython, 0}), 8, 2, 2}}),
            250);
  EXPECT_EQ(replay.predictor.Report(replay.now).size(), 2);
}

TEST(Replay, TheFilesOfOneSampleAreFetchedTogether) {
  const Data data(4000, {"images/{1:05}.png", "masks/{1:05}_m.png"});
  const Files images = data.In("images");
  const auto files_of = [&](FileNumber image) { return Files{image, image + 4001}; };
  EXPECT_LT(
      Replay(*data.catalog).Run({{.samples = Shuffled(images, {Kind::kTorch, 0}), .files_of = files_of}}),
      200);
  // In any order, one wait serves both.
  EXPECT_LT(Replay(*data.catalog, 1e6)
                .Run({{.samples = Slice(Unguessable(images), 0, 500), .workers = 0, .files_of = files_of}}),
            750);
}

TEST(Replay, FilesInOrderAreFollowedFromFolderToFolder) {
  for (const size_t workers : {0, 4}) {
    Replay replay(*Small().catalog);
    EXPECT_LT(replay.Run({{Small().In("train"), 20, workers}}), 200) << workers;
    EXPECT_LT(replay.wasted(), 150 * std::max<size_t>(workers, 1)) << workers;
  }
}

TEST(Replay, APoolOfThreadsIsFollowed) {
  for (const Files& files : {Small().In("train"), Shuffled(Small().In("train"), {Kind::kPython, 42})}) {
    Replay replay(*Small().catalog);
    EXPECT_LT(replay.Run({{.samples = files, .batch = 1, .workers = 8, .pooled = true}}), 800);
    EXPECT_LT(replay.downloads, 1.2 * files.size());
  }
}

TEST(Replay, ASelectionInOrderDoesNotFetchTheRest) {
  Files files = Unguessable(Small().In("train"));
  files.resize(800);
  std::ranges::sort(files);
  Replay replay(*Small().catalog, 1e7);
  replay.Run({{.samples = files, .workers = 0}});
  EXPECT_LT(replay.downloads, 1.3 * files.size());
}

TEST(Replay, BrowsingFetchesNothingMore) {
  Replay replay(*Small().catalog);
  replay.Run({{.samples = Slice(Small().In("train"), 0, 40), .workers = 0}});
  EXPECT_EQ(replay.downloads, 40);
}

TEST(Replay, AWrongGuessCostsLittleAndIsGivenUp) {
  Replay replay(*Small().catalog, 1e7);
  Files files = Slice(Shuffled(Small().In("train"), {Kind::kTorch, 0}), 0, 40);
  std::ranges::copy(Slice(Unguessable(Small().In("train")), 0, 800), std::back_inserter(files));
  replay.Run({{.samples = files, .workers = 0}});
  EXPECT_GT(replay.wasted(), 0);
  EXPECT_LT(replay.wasted(), 100);
  EXPECT_EQ(replay.predictor.Report(replay.now).at(0).state, JobState::kUnknown);
}

TEST(Replay, AnAnnouncedOrderIsFollowed) {
  const Files order = Unguessable(Small().In("train"));
  for (const auto& [from, workers] : {std::pair(0, 0), {0, 16}, {5000, 4}}) {
    Replay replay(*Small().catalog, 1e6);
    replay.Announce(std::span(order).first(100));
    replay.Announce(std::span(order).subspan(100));
    EXPECT_LT(replay.Run({{Slice(order, from, SIZE_MAX), 128, static_cast<size_t>(workers)}}), 100)
        << from << " " << workers;
    EXPECT_EQ(replay.predictor.Report(replay.now).at(0).state, JobState::kAnnounced);
  }
}

TEST(Replay, WindowsKeepWithinTheirMemory) {
  Replay replay(*Small().catalog, OrderSearch::kBudget, 4 * kMiB);
  const Files val = Unguessable(Small().In("val"));
  replay.Announce(val);
  replay.PassTo(replay.now + std::chrono::seconds(20));
  EXPECT_EQ(replay.wasted(), 4 * kMiB / 40'000 + 1);
  replay.Run({{.samples = Slice(Shuffled(Small().In("train"), {Kind::kTorch, 0}), 0, 2048), .workers = 0}});
  EXPECT_LT(replay.wasted(), 2 * (4 * kMiB / 40'000) + 4);
}

TEST(Replay, TheNextUsesOfOneRankAreItsShares) {
  Replay replay(*Small().catalog);
  const auto share = [](uint32_t epoch) {
    return Slice(Shuffled(Small().In("train"), {Kind::kTorch, epoch}), 3, SIZE_MAX, 8);
  };
  replay.Run({{Slice(share(0), 0, 600), 50, 2}});
  const NextUses uses = replay.predictor.FindNextUses().value();
  std::vector<bool> expected(uses.again.size());
  for (const FileNumber file : share(1)) expected[file] = true;
  EXPECT_EQ(uses.again, expected);
  for (const FileNumber file : Slice(share(0), 600, SIZE_MAX)) expected[file] = true;
  EXPECT_EQ(uses.due, expected);
}

}  // namespace
}  // namespace feedfs::test
