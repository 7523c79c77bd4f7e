#include "base/io_ring.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using Call = MemorySource::Call;
using Fault = MemorySource::Fault;

class FetcherTest : public ::testing::Test {
 protected:
  void Start(FetcherConfig options = {}, uint64_t cache_size = kGiB) {
    fetcher_.reset();
    disk_.reset();
    disk_ = OpenCache(dir_.path(), cache_size);
    fetcher_ = std::make_unique<Fetcher>(source_, std::vector<CacheDisk>{{disk_}}, options);
    fetcher_->Start();
  }
  Result<std::string> Read(const ObjectRef& object) {
    return ReadThrough(*fetcher_, object, {0, object.size});
  }
  std::vector<std::string> KeysAskedFor() const {
    std::vector<std::string> keys;
    for (const Call& call : source_.calls()) keys.push_back(call.key);
    return keys;
  }

  const TempDir dir_;
  MemorySource source_;
  std::shared_ptr<DiskCache> disk_;
  std::unique_ptr<Fetcher> fetcher_;
};

TEST_F(FetcherTest, ReadersOfTheSameBytesShareOneDownload) {
  const ObjectRef object = source_.Put("a", "0123456789");
  Start();
  source_.Hold(true);
  std::array<Answer, 5> answers;
  for (uint64_t i = 0; i < answers.size(); ++i)
    fetcher_->Read(object, {i, i + 3}, {0, 10}, answers[i].callback());
  source_.Hold(false);
  for (uint64_t i = 0; i < answers.size(); ++i)
    EXPECT_EQ(Must(answers[i].Wait()), std::string("0123456789").substr(i, 3));
  EXPECT_EQ(source_.calls().size(), 1);
}

TEST_F(FetcherTest, BytesOutliveTheMountAndVersionsNeverMix) {
  const ObjectRef old = source_.Put("a", "old bytes");
  Start();
  ASSERT_EQ(Must(ReadThrough(*fetcher_, old, {0, 3})), "old");
  Start();
  const ObjectRef fresh = source_.Put("a", "NEW BYTES");
  EXPECT_EQ(Must(ReadThrough(*fetcher_, old, {0, 3})), "old");
  EXPECT_EQ(Read(old).status().code(), Code::kStale);
  EXPECT_EQ(Must(Read(fresh)), "NEW BYTES");
}

TEST_F(FetcherTest, AskingWhatIsCachedDoesNotCountAsUse) {
  const ObjectRef object = source_.Put("a", "bytes");
  Start();
  Must(Read(object));
  Start();
  const WallTime saved = disk_->Segments().at(0).last_used;
  ASSERT_TRUE(Eventually([&] { return WallNow() > saved; }));
  const uint64_t room = disk_->Room(saved + 1);
  EXPECT_EQ(fetcher_->MissingBytes(object, {0, 5}), 0);
  EXPECT_EQ(disk_->Room(saved + 1), room);
  Must(Read(object));
  EXPECT_LT(disk_->Room(saved + 1), room);
}

TEST_F(FetcherTest, PinnedBytesAreNotMissedWhileRoomIsMadeAroundThem) {
  constexpr uint64_t kSize = 20'000;
  constexpr int kRounds = 24;
  constexpr int kPerRound = 40;
  Start({}, 4 * kMiB);
  std::vector<ObjectRef> objects;
  for (int i = 0; i < kRounds * kPerRound; ++i)
    objects.push_back(source_.Put(std::to_string(i), Random(i).Bytes(kSize)));
  // Every tenth stays, so each segment has something to keep.
  std::vector<ObjectRef> staying;
  for (int round = 0; round < kRounds; ++round) {
    const auto arriving = std::span(objects).subspan(size_t{kPerRound} * round, kPerRound);
    std::vector<PinnedRanges::Part> parts;
    for (const ObjectRef& object : staying) parts.push_back({fetcher_->Identify(object), {0, kSize}});
    for (const ObjectRef& object : arriving) parts.push_back({fetcher_->Identify(object), {0, kSize}});
    fetcher_->cache().retention().Pin(this, std::make_shared<PinnedRanges>(parts));
    fetcher_->AwaitCurrentSave();
    for (const ObjectRef& object : arriving) fetcher_->Prefetch(object, {0, kSize}, {});
    const auto is_missing = [&](const ObjectRef& object) {
      return fetcher_->MissingBytes(object, {0, kSize}) > 0;
    };
    ASSERT_TRUE(Eventually([&] {
      for (const ObjectRef& object : staying) {
        if (round % 2 == 0) fetcher_->Prefetch(object, {0, kSize}, {});
        Must(Read(object));
      }
      return std::ranges::none_of(arriving, is_missing);
    }));
    for (int i = 0; i < kPerRound; i += 10) staying.push_back(arriving[i]);
  }
  EXPECT_EQ(source_.calls().size(), objects.size());
}

TEST_F(FetcherTest, ACutDownloadResumesAtTheNextByte) {
  const std::string bytes = Random(1).Bytes(3 * kMiB);
  const ObjectRef object = source_.Put("a", bytes);
  source_.SetFaults([](const Call& call) {
    return call.range.size() > 700'001 ? std::optional(Fault{{Code::kUnreachable, "reset"}, 700'001})
                                       : std::nullopt;
  });
  Start();
  EXPECT_TRUE(Must(Read(object)) == bytes);
  EXPECT_EQ(source_.bytes_sent(), bytes.size());
  EXPECT_EQ(source_.calls().size(), 5);
}

TEST_F(FetcherTest, AnOutageEndsInAnErrorAndIsNotRemembered) {
  const ObjectRef object = source_.Put("a", "bytes");
  source_.SetFaults([](const Call&) { return Fault{{Code::kUnavailable, "HTTP 500"}}; });
  Start({.retry_for = std::chrono::milliseconds(100)});
  EXPECT_THAT(Read(object).status().message(), HasSubstr("HTTP 500"));
  EXPECT_GE(source_.calls().size(), 2);
  source_.SetFaults(nullptr);
  EXPECT_EQ(Must(Read(object)), "bytes");
}

TEST_F(FetcherTest, ARefusalIsNotRetried) {
  const ObjectRef object = source_.Put("a", "bytes");
  source_.SetFaults([](const Call&) { return Fault{{Code::kDenied, "no"}}; });
  Start();
  EXPECT_EQ(Read(object).status().code(), Code::kDenied);
  EXPECT_EQ(source_.calls().size(), 1);
}

TEST_F(FetcherTest, AWaitingReaderGoesFirst) {
  Start({.max_requests = 2});
  source_.Hold(true);
  std::map<std::string, ObjectRef> objects;
  for (const char* key : {"1", "2", "3", "4", "5"}) {
    fetcher_->Prefetch(objects[key] = source_.Put(key, "bytes"), {0, 5}, {Priority::kFill});
  }
  Answer queued;
  Answer other;
  fetcher_->Read(objects["5"], {0, 5}, {0, 5}, queued.callback());
  EXPECT_TRUE(Eventually([&] { return source_.calls().size() >= 3; }));
  fetcher_->Read(source_.Put("other", "bytes"), {0, 5}, {0, 5}, other.callback());
  EXPECT_TRUE(Eventually([&] { return source_.calls().size() >= 4; }));
  EXPECT_THAT(KeysAskedFor(), ElementsAre("1", "2", "5", "other"));
  source_.Hold(false);
  EXPECT_EQ(Must(queued.Wait()), "bytes");
  EXPECT_TRUE(Eventually([&] { return source_.bytes_sent() == 30; }));
  EXPECT_EQ(source_.calls().size(), 6);
}

TEST_F(FetcherTest, StoppingAnswersEveryRead) {
  source_.SetFaults([](const Call&) { return Fault{{Code::kUnreachable, "down"}}; });
  Start({.max_requests = 2});
  std::array<Answer, 10> answers;
  for (size_t i = 0; i < answers.size(); ++i) {
    fetcher_->Read(source_.Put(std::to_string(i), "bytes"), {0, 5}, {0, 5}, answers[i].callback());
  }
  fetcher_->Stop();
  for (Answer& answer : answers) EXPECT_EQ(answer.Wait().status().code(), Code::kCancelled);
  EXPECT_EQ(Read(source_.Put("late", "bytes")).status().code(), Code::kCancelled);
}

TEST_F(FetcherTest, OfflineServesTheCacheAndAsksForNothing) {
  const ObjectRef cached = source_.Put("a", "bytes");
  const ObjectRef missing = source_.Put("b", "bytes");
  Start();
  ASSERT_OK(Read(cached).status());
  Start({.offline = true});
  EXPECT_EQ(Must(Read(cached)), "bytes");
  EXPECT_THAT(Read(missing).status().message(), HasSubstr("--offline"));
  fetcher_->Prefetch(missing, {0, 5}, {});
  EXPECT_THAT(KeysAskedFor(), ElementsAre("a"));
}

TEST_F(FetcherTest, DamageIsDownloadedAgainOnce) {
  const std::string bytes = Random(1).Bytes(300'000);
  const ObjectRef object = source_.Put("a", bytes);
  Start();
  ASSERT_OK(Read(object).status());
  fetcher_->Stop();
  FlipByte(FilesBelow(dir_.path(), ".data").at(0), 200'000);
  for (int i = 0; i < 2; ++i) {
    Start();
    EXPECT_TRUE(Must(Read(object)) == bytes);
    EXPECT_EQ(source_.calls().size(), 2);
  }
}

TEST_F(FetcherTest, ReadsThroughARingAreCheckedAndMended) {
  const std::unique_ptr<IoRing> ring = IoRing::Create();
  if (!ring) GTEST_SKIP() << "io_uring is not allowed here";
  Random random(1);
  const std::string bytes = random.Bytes(3 * kMiB + 7);
  const ObjectRef object = source_.Put("a", bytes);
  Start();
  Must(Read(object));
  Start();
  FlipByte(FilesBelow(dir_.path(), ".data").at(0), 200'000);
  std::vector<std::pair<ByteRange, Answer>> reads(100);
  for (auto& [range, answer] : reads) {
    range = &range == &reads[0].first ? ByteRange{0, object.size} : random.RangeIn(object.size, 100'000);
    const IoRing::Offer offer(ring.get());
    fetcher_->Read(object, range, range, answer.callback());
  }
  EXPECT_GE(ring->unfinished(), reads.size());
  while (ring->unfinished() > 0) ring->Advance();
  for (auto& [range, answer] : reads)
    ASSERT_TRUE(Must(answer.Wait()) == bytes.substr(range.begin, range.size()));
  EXPECT_TRUE(source_.bytes_sent() > bytes.size() && source_.bytes_sent() <= bytes.size() + kMaxExtentSize);
}

TEST_F(FetcherTest, WhatIsCachedIsReadAheadIntoMemory) {
  const std::unique_ptr<IoRing> ring = IoRing::Create();
  if (!ring) GTEST_SKIP() << "io_uring is not allowed here";
  const std::string bytes = Random(1).Bytes(900'000);
  const ObjectRef object = source_.Put("a", bytes);
  Start();
  Must(Read(object));
  Start();
  const std::array<ByteRange, 2> ranges = {{{17, 900}, {100'001, 150'000}}};
  for (const IoRing::Offer offer(ring.get()); const ByteRange range : ranges)
    fetcher_->Prefetch(object, range, {Priority::kReadAhead});
  while (ring->unfinished() > 0) ring->Advance();
  Must(disk_->Clear([](const Segment&) { return true; }));
  for (const ByteRange range : ranges)
    EXPECT_TRUE(Must(ReadThrough(*fetcher_, object, range)) == bytes.substr(range.begin, range.size()));
  EXPECT_EQ(source_.calls().size(), 1);
}

TEST_F(FetcherTest, WhatIsOfferedIsNotDownloaded) {
  Start({.max_requests = 1});
  source_.Hold(true);
  std::vector<ObjectRef> objects;
  for (const char* key : {"sent", "queued", "unasked"}) objects.push_back(source_.Put(key, key));
  for (int i = 0; i < 2; ++i) fetcher_->Prefetch(objects[i], {1, 4}, {});
  for (const ObjectRef& object : objects) fetcher_->Offer(object, object.key);
  source_.Hold(false);
  for (const ObjectRef& object : objects) EXPECT_EQ(Must(Read(object)), object.key);
  EXPECT_THAT(KeysAskedFor(), ElementsAre("sent"));
}

TEST_F(FetcherTest, ReadAheadIsNotWastedWhenTheCacheIsFull) {
  const std::string bytes = Random(1).Bytes(8 * kMiB);
  const ObjectRef object = source_.Put("a", bytes);
  Start({}, 0);
  fetcher_->Prefetch(object, {0, object.size}, {Priority::kReadAhead});
  ASSERT_TRUE(Eventually([&] { return source_.bytes_sent() == object.size; }));
  for (uint64_t at = 0; at < object.size; at += 128 * kKiB) {
    ASSERT_TRUE(Must(ReadThrough(*fetcher_, object, {at, at + 128 * kKiB})) == bytes.substr(at, 128 * kKiB));
  }
  EXPECT_EQ(source_.bytes_sent(), object.size);
}

TEST_F(FetcherTest, ConcurrentReadsAreRightUnderFaultsEvictionAndLittleMemory) {
  Random random(1);
  std::vector<std::pair<ObjectRef, std::string>> objects;
  for (int i = 0; i < 12; ++i) {
    std::string bytes = random.Bytes(1 + random.Below(i % 2 == 0 ? 3 * kMiB : 50'000));
    objects.emplace_back(source_.Put(std::to_string(i), bytes), bytes);
  }
  source_.SetFaults([&](const Call& call) -> std::optional<Fault> {
    if (!random.OneIn(12)) return std::nullopt;
    return Fault{{random.OneIn(2) ? Code::kThrottled : Code::kUnreachable, ""},
                 random.Below(call.range.size())};
  });
  Start({.memory = 4 * kMiB}, 3 * kMiB);
  ThreadPool readers("reader", 6);
  for (uint64_t seed = 0; seed < 6; ++seed) {
    readers.Submit([&, seed] {
      Random own(seed);
      for (int step = 0; step < 250; ++step) {
        const auto& [object, bytes] = own.Pick(objects);
        if (own.OneIn(20)) fetcher_->cache().retention().SetStaleBefore(WallNow());
        if (own.OneIn(4)) {
          const Priority priority = own.OneIn(2) ? Priority::kFill : Priority::kReadAhead;
          fetcher_->Prefetch(object, own.RangeIn(object.size, 2 * kMiB), {priority, 512 * kKiB});
        }
        const ByteRange range = own.RangeIn(object.size, 300'000);
        Answer answer;
        fetcher_->Read(object, range, own.OneIn(5) ? ByteRange{0, object.size} : range, answer.callback());
        const Result<std::string> read = answer.Wait();
        ASSERT_TRUE(read.ok() && *read == bytes.substr(range.begin, range.size())) << seed << " " << step;
      }
    });
  }
  readers.Drain();
  fetcher_->Stop();
  EXPECT_GT(fetcher_->stats().downloads.retries, 0);
}

}  // namespace
}  // namespace feedfs::test
