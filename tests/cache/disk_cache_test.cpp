#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "tests/support/support.h"

namespace feedfs::test {
namespace {

ObjectId Id(uint64_t number) { return HashTo128(std::to_string(number)); }

Status Put(DiskCache& cache, uint64_t object, std::string_view bytes, uint64_t offset = 0,
           WallTime displace_before = 0) {
  const NewExtent extent{Id(object), offset, bytes};
  std::vector<bool> stored;
  return cache.Insert({&extent, 1}, displace_before, stored);
}

// None unless all of it is there and sound.
std::optional<std::string> Get(DiskCache& cache, uint64_t object, ByteRange range) {
  std::string bytes;
  const std::vector<Extent> extents = cache.Find(Id(object), range);
  cache.MarkUsed(extents);
  for (const Extent& extent : extents) {
    const ByteRange part = range.Intersect(extent.range);
    if (part.begin != range.begin) return std::nullopt;
    if (part.empty()) continue;
    const ByteRange pieces = extent.PiecesAround(part);
    std::string buffer(pieces.size(), '\0');
    if (!cache.Read(extent, pieces, buffer)) return std::nullopt;
    bytes += buffer.substr(part.begin - pieces.begin, part.size());
    range.begin = part.end;
  }
  return range.empty() ? std::optional(bytes) : std::nullopt;
}

uint64_t DiskUsage(const std::string& directory) {
  uint64_t bytes = 0;
  for (const std::string& path : FilesBelow(directory)) {
    if (struct stat info{}; stat(path.c_str(), &info) == 0) bytes += info.st_blocks * 512;
  }
  return bytes;
}

TEST(DiskCache, AgreesWithAModelUnderOverlappingExtentsAndReopening) {
  constexpr uint64_t kSize = 600'000;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    const TempDir dir;
    const std::vector<std::string> objects = {random.Bytes(kSize), random.Bytes(kSize)};
    std::vector<std::string> held(2, std::string(kSize, 'n'));
    auto cache = OpenCache(dir.path(), kGiB);
    for (int step = 0; step < 300; ++step) {
      const uint64_t object = random.Below(2);
      const ByteRange range = random.RangeIn(kSize, random.OneIn(4) ? 200'000 : 20'000);
      const std::string bytes = objects[object].substr(range.begin, range.size());
      if (random.OneIn(5)) {
        ASSERT_OK(Put(*cache, object, bytes, range.begin));
        held[object].replace(range.begin, range.size(), range.size(), 'y');
      } else if (random.OneIn(40)) {
        cache.reset();
        if (random.OneIn(2)) std::filesystem::remove(dir / "index-seal");  // As after a kill.
        cache = OpenCache(dir.path(), kGiB);
      }
      const bool whole = held[object].find('n', range.begin) >= range.end;
      ASSERT_TRUE(Get(*cache, object, range) == (whole ? std::optional(bytes) : std::nullopt))
          << seed << " " << step;
    }
  }
}

TEST(DiskCache, PinsThatMoveKeepAllThatTheyName) {
  constexpr uint64_t kLimit = 4 * kMiB;
  for (const uint64_t size : {600, 9000, 70'000}) {
    Random random(size);
    const TempDir dir;
    const auto cache = OpenCache(dir.path(), kLimit);
    const std::string pool = random.Bytes(200'000);
    const auto bytes_of = [&](uint64_t object) { return std::string_view(pool).substr(object, size); };
    std::vector<uint64_t> held;
    uint64_t next = 0;
    const uint64_t most = cache->Share() / 5 * 4 / CacheFootprint(size, 1);
    for (int round = 0; round < 10; ++round) {
      random.Shuffle(held);
      held.resize(held.size() * 3 / 4);
      std::vector<NewExtent> arriving;
      while (held.size() < most) {
        arriving.push_back({Id(next), 0, bytes_of(next)});
        held.push_back(next++);
      }
      std::vector<PinnedRanges::Part> parts;
      for (const uint64_t object : held) parts.push_back({Id(object), {0, size}});
      std::vector<bool> stored;
      cache->retention()->Pin(nullptr, std::make_shared<PinnedRanges>(parts));
      ASSERT_OK(cache->Insert(arriving, 0, stored)) << size << " " << round;
      for (const uint64_t object : held)
        ASSERT_TRUE(Get(*cache, object, {0, size}) == bytes_of(object)) << size << " " << round;
      ASSERT_LE(DiskUsage(dir.path()), kLimit);
    }
    EXPECT_GT(next * size, kLimit);
    EXPECT_EQ(Put(*cache, next, "unpinned").code(), Code::kNoSpace);
  }
}

TEST(DiskCache, DamageToAnyFileCostsBytesAndNeverChangesThem) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const TempDir dir;
    std::vector<std::string> objects;
    auto cache = OpenCache(dir.path(), 8 * kMiB);
    for (uint64_t i = 0; i < 12; ++i)
      ASSERT_OK(Put(*cache, i, objects.emplace_back(random.Bytes(1 + random.Below(90'000)))));
    cache.reset();

    for (int i = 0; i < 4; ++i) {
      const std::string path = random.Pick(FilesBelow(dir.path()));
      const uint64_t size = std::filesystem::file_size(path);
      if (size == 0 || random.OneIn(5)) {
        std::filesystem::remove(path);
      } else if (random.OneIn(3)) {
        std::filesystem::resize_file(path, random.Below(size));
      } else {
        FlipByte(path, random.Below(size));
      }
    }
    cache = OpenCache(dir.path(), 8 * kMiB);
    for (uint64_t i = 0; i < objects.size(); ++i) {
      if (!Get(*cache, i, {0, objects[i].size()})) {
        ASSERT_OK(Put(*cache, i, objects[i]));
      }
      ASSERT_TRUE(Get(*cache, i, {0, objects[i].size()}) == objects[i]) << seed;
    }
  }
}

// Runs `body` in a child that never closes what it opens, and returns its wait status.
int InChild(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    body();
    _exit(::testing::Test::HasFailure() ? 2 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

TEST(DiskCache, AnOpenIndexThatIsCutEndsTheProcessAndIsRebuilt) {
  for (const std::string name : {"index", "index-lock"}) {
    const TempDir dir;
    const int status = InChild([&] {
      DiskCache* const cache = OpenCache(dir.path(), kGiB).release();
      ASSERT_OK(Put(*cache, 1, "bytes"));
      std::filesystem::resize_file(dir / name, 0);
      Get(*cache, 1, {0, 5});
    });
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 1) << name;
    EXPECT_FALSE(std::filesystem::exists(dir / "index")) << name;
    EXPECT_EQ(Get(*OpenCache(dir.path(), kGiB), 1, {0, 5}), "bytes") << name;
  }
}

TEST(DiskCache, AnIndexIsTrustedAfterAKillButNotAfterAPowerCut) {
  for (const bool has_rebooted : {false, true}) {
    const TempDir dir;
    ASSERT_EQ(InChild([&] { ASSERT_OK(Put(*OpenCache(dir.path(), kGiB).release(), 1, "bytes")); }), 0);
    // Without these, a rebuilt index is empty.
    for (const std::string& path : FilesBelow(dir.path())) {
      if (path.ends_with(".toc")) std::filesystem::remove(path);
    }
    if (has_rebooted) WriteFile(dir / "index-seal", "00000000-0000-4000-8000-000000000000\n");
    EXPECT_EQ(Get(*OpenCache(dir.path(), kGiB), 1, {0, 5}).has_value(), !has_rebooted);
  }
}

TEST(DiskCache, ASuccessorLeavesALongRebuildForLaterAndKeepsTheLimit) {
  const TempDir dir;
  const auto resume = [&](Duration within) {
    return DiskCache::Open(
        {.directory = dir.path(), .dataset = CacheOwner{1, "one"}, .limit = kMiB, .resumes_within = within});
  };
  ASSERT_OK(Put(*OpenCache(dir.path(), kGiB), 1, "bytes"));
  EXPECT_EQ(Must(resume(-1s))->Usage().limit, kGiB);
  std::filesystem::remove(dir / "index");
  EXPECT_TRUE(resume(-1s).status().transient());
  EXPECT_EQ(Get(*Must(resume(1h)), 1, {0, 5}), "bytes");
}

TEST(DiskCache, ALostIndexLosesNoBytes) {
  const TempDir dir;
  ASSERT_OK(Put(*OpenCache(dir.path(), kGiB), 1, "bytes"));
  WriteFile(dir / "index", Random(1).Bytes(40'000));
  EXPECT_EQ(Get(*OpenCache(dir.path(), kGiB), 1, {0, 5}), "bytes");
}

TEST(DiskCache, AnExtentThatPointsAtOtherBytesFailsItsCheck) {
  const TempDir dir;
  const auto cache = OpenCache(dir.path(), kGiB);
  ASSERT_OK(Put(*cache, 1, "bytes"));
  std::string buffer(5, '\0');
  Extent moved = cache->Find(Id(1), {0, 5}).at(0);
  Extent renamed = moved;
  moved.range = {1, 6};
  renamed.object = Id(2);
  EXPECT_FALSE(cache->Read(moved, moved.range, buffer));
  EXPECT_FALSE(cache->Read(renamed, renamed.range, buffer));
}

TEST(DiskCache, VerifyDropsExactlyWhatIsDamaged) {
  const TempDir dir;
  const auto cache = OpenCache(dir.path(), kGiB);
  ASSERT_OK(Put(*cache, 1, "first"));
  ASSERT_OK(Put(*cache, 2, "second"));
  FlipByte(FilesBelow(dir.path(), ".data").at(0), 2);
  const auto verify = [&] { return Must(cache->Verify([](const VerifyReport&) {})); };
  EXPECT_EQ(verify().damaged_bytes, 5);
  EXPECT_EQ(verify().damaged_bytes, 0);
  EXPECT_EQ(verify().bytes, 6);
}

TEST(DiskCache, WhatIsKnownToBeLostIsNotFoundWhileTheIndexCatchesUp) {
  const TempDir dir;
  const auto cache = OpenCache(dir.path(), kGiB);
  const std::string bytes(1000, 'x');
  for (uint64_t object = 0; object < 300; ++object) {
    ASSERT_OK(Put(*cache, object, bytes));
    for (const std::string& path : FilesBelow(dir.path(), ".data")) std::filesystem::remove(path);
    ASSERT_FALSE(Get(*cache, object, {0, bytes.size()}));
    std::atomic<bool> recorded = false;
    const std::jthread writer([&] {
      cache->Maintain();
      recorded = true;
    });
    while (!recorded) ASSERT_TRUE(cache->Find(Id(object), {0, bytes.size()}).empty()) << object;
  }
}

TEST(DiskCache, WritersSideBySideKeepTheLimitAndTheBytes) {
  constexpr uint64_t kLimit = 12 * kMiB;
  const TempDir dir;
  const auto cache = OpenCache(dir.path(), kLimit);
  const std::string pool = Random(1).Bytes(400'000);
  std::array<std::atomic<bool>, 400> stored{};
  const auto bytes_of = [&](uint64_t object) {
    return std::string_view(pool).substr(object, 1 + object * 331);
  };
  std::vector<std::jthread> writers;
  for (uint64_t first = 0; first < 4; ++first) {
    writers.emplace_back([&, first] {
      for (uint64_t object = first; object < stored.size(); object += 4) {
        stored[object] = Put(*cache, object, bytes_of(object)).ok();
        if (object % 50 == 0) cache->Maintain();
      }
    });
  }
  writers.clear();
  EXPECT_TRUE(DiskUsage(dir.path()) <= kLimit && DiskUsage(dir.path()) > kLimit / 10 * 9);
  for (uint64_t object = 0; object < stored.size(); ++object)
    ASSERT_EQ(Get(*cache, object, {0, bytes_of(object).size()}) == bytes_of(object), stored[object])
        << object;
}

TEST(DiskCache, SegmentsStayOpenUpToTheLimit) {
  for (const size_t limit : {40, 1000}) {
    const TempDir dir;
    SegmentFiles files(dir.path(), limit);
    std::vector<std::weak_ptr<const Fd>> opened;
    for (SegmentId id = 0; id < 600; ++id) {
      WriteFile(files.DataPath(id), "");
      opened.emplace_back(Must(files.OpenData(id)));
    }
    EXPECT_EQ(600 - std::ranges::count_if(opened, &std::weak_ptr<const Fd>::expired),
              std::min<size_t>(limit, 600));
  }
}

TEST(DiskCache, PacksSmallObjects) {
  const TempDir dir;
  const std::string bytes(500, 'x');
  std::vector<NewExtent> extents;
  for (uint64_t i = 0; i < 10'000; ++i) extents.push_back({Id(i), 0, bytes});
  std::vector<bool> stored;
  ASSERT_OK(OpenCache(dir.path(), kGiB)->Insert(extents, 0, stored));
  EXPECT_EQ(stored, std::vector<bool>(extents.size(), true));
  EXPECT_LT(DiskUsage(dir.path()), CacheFootprint(extents.size() * bytes.size(), extents.size()));
}

class FullCache : public ::testing::Test {
 protected:
  static constexpr uint64_t kLimit = 8 * kMiB;
  static constexpr uint64_t kObjects = 256;  // Twice the limit.

  // Reads each object and caches the misses. Returns the hits.
  uint64_t Epoch(DiskCache& cache, uint64_t first = 0, WallTime displace_before = 0) {
    std::vector<uint64_t> order(kObjects);
    std::iota(order.begin(), order.end(), first);
    random_.Shuffle(order);
    uint64_t hits = 0;
    for (const uint64_t object : order) {
      if (Get(cache, object, {0, bytes_.size()}) == bytes_) {
        ++hits;
      } else if (const Status status = Put(cache, object, bytes_, 0, displace_before); !status.ok()) {
        EXPECT_EQ(status.code(), Code::kNoSpace);
      }
    }
    return hits;
  }

  const TempDir dir_;
  Random random_{1};
  const std::string bytes_ = random_.Bytes(64 * kKiB);
};

TEST_F(FullCache, HoldsAFixedShareThroughEpochsAndRemounts) {
  Epoch(*OpenCache(dir_.path(), kLimit));
  for (int i = 0; i < 3; ++i) {
    EXPECT_GT(Epoch(*OpenCache(dir_.path(), kLimit)), 0.47 * kObjects);
    EXPECT_LE(DiskUsage(dir_.path()), kLimit);
  }
}

TEST_F(FullCache, GivesAnUnmountedDatasetsSpaceToTheNext) {
  Epoch(*OpenCache(dir_.path(), kLimit, 1));
  const auto cache = OpenCache(dir_.path(), kLimit, 2);
  Epoch(*cache, 1000);
  EXPECT_GT(Epoch(*cache, 1000), 0.47 * kObjects);
  EXPECT_LE(DiskUsage(dir_.path()), kLimit);
}

TEST_F(FullCache, DisplacesItsOwnBytesOnlyWhenToldThatTheyAreStale) {
  const auto cache = OpenCache(dir_.path(), kLimit);
  Epoch(*cache);
  Epoch(*cache, 1000);
  EXPECT_EQ(Epoch(*cache, 1000), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  Epoch(*cache, 1000, WallNow());
  EXPECT_GT(Epoch(*cache, 1000), 0.45 * kObjects);
}

TEST_F(FullCache, ShrinksToANewLimit) {
  Epoch(*OpenCache(dir_.path(), kLimit));
  const auto cache = OpenCache(dir_.path(), kLimit / 4);
  EXPECT_LE(DiskUsage(dir_.path()), kLimit / 4);
  EXPECT_GT(Epoch(*cache), 0.1 * kObjects);
}

}  // namespace
}  // namespace feedfs::test
