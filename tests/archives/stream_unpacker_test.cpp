#include <thread>

#include "archives/stream_unpacker.h"
#include "tests/archives/packed.h"

namespace feedfs::test {
namespace {

// A compressed stream with something before and after it, perhaps inside another.
struct Rig {
  Rig(Random& random, Codec codec, bool nested, uint64_t cache_size)
      : bytes(Mixture(random, 10 * kMiB)),
        disk(cache_size == 0 ? nullptr : OpenCache(directory.path(), cache_size)),
        fetcher(source, {{disk}}, {.memory = 16 * kMiB, .retry_for = std::chrono::seconds(60)}) {
    const std::string packed = Pack(codec, bytes, random, false);
    const std::string holder = "before" + packed + "after";
    const std::string outer = nested ? Gzip(holder, 0) : holder;
    object = source.Put("a", outer);
    if (const Step step{Codec::kGzip, false, 0, outer.size(), holder.size()}; nested)
      object = Unpacked(object, step, SeekPoints::Of(PointsOf(step, outer)));
    const Step step{codec, false, 6, packed.size(), bytes.size()};
    object = Unpacked(object, step, SeekPoints::Of(PointsOf(step, packed)));
    packed_size = outer.size();
    fetcher.SetUnpacker(std::make_unique<StreamUnpacker>(fetcher));
    fetcher.Start();
  }

  const std::string bytes;
  TempDir directory;
  MemorySource source;
  std::shared_ptr<DiskCache> disk;
  Fetcher fetcher;
  ObjectRef object;
  uint64_t packed_size = 0;
};

class StreamUnpackerTest : public ::testing::TestWithParam<int> {};

TEST_P(StreamUnpackerTest, ConcurrentReadsGetTheirBytes) {
  Random random(GetParam());
  Rig rig(random, GetParam() % 2 == 0 ? Codec::kGzip : Codec::kZstd, GetParam() % 4 >= 2,
          std::vector<uint64_t>{0, 3 * kMiB, kGiB}[GetParam() % 3]);
  std::vector<std::jthread> readers;
  for (int reader = 0; reader < 6; ++reader) {
    readers.emplace_back([&rig, own = Random(100 * GetParam() + reader)]() mutable {
      for (int read = 0; read < 12; ++read) {
        rig.fetcher.Prefetch(rig.object, own.RangeIn(rig.bytes.size(), 2 * kMiB), {.no_store = own.OneIn(2)});
        const ByteRange range = own.RangeIn(rig.bytes.size(), own.OneIn(4) ? 2 * kMiB : 5000);
        const Result<std::string> got = ReadThrough(rig.fetcher, rig.object, range);
        ASSERT_OK(got.status());
        ASSERT_TRUE(*got == rig.bytes.substr(range.begin, range.size())) << range.begin;
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, StreamUnpackerTest, ::testing::Range(0, 12));

TEST(StreamUnpacker, WhatCannotBeSoughtIsDownloadedOnce) {
  Random random(1);
  Rig rig(random, Codec::kZstd, false, kGiB);
  for (const uint64_t offset : {4 * kMiB, kMiB, 9 * kMiB, 6 * kMiB, uint64_t{0}})
    EXPECT_EQ(Must(ReadThrough(rig.fetcher, rig.object, {offset, offset + 10})),
              rig.bytes.substr(offset, 10));
  EXPECT_LE(rig.source.bytes_sent(), rig.packed_size);
}

TEST(StreamUnpacker, ADecoderThatIsCheapToRedoDoesNotRestForEver) {
  Random random(5);
  Rig rig(random, Codec::kZstd, false, 0);
  Fetcher fetcher(rig.source, {}, {});
  fetcher.SetUnpacker(std::make_unique<StreamUnpacker>(fetcher, Duration()));
  fetcher.Start();
  const auto starts = [&] {
    return std::ranges::count_if(rig.source.calls(), [](const auto& call) { return call.range.begin <= 6; });
  };
  EXPECT_TRUE(Eventually([&] {
    const auto before = starts();
    for (const uint64_t at : {uint64_t{0}, kMiB})
      EXPECT_TRUE(Must(ReadThrough(fetcher, rig.object, {at, at + kMiB})) == rig.bytes.substr(at, kMiB));
    return starts() == before + 2;
  }));
}

// Widen is called between a read's look on disk and its decision to fetch, so it can hold a read up there.
TEST(StreamUnpacker, WhatWasCachedWhileAReadWasHeldUpIsNotFetchedAgain) {
  struct Holding : Unpacking {
    explicit Holding(const Unpacking& plain) : Unpacking(plain) {}
    ByteRange Widen(ByteRange range) const override {
      if (!held.exchange(true)) meanwhile();
      return Unpacking::Widen(range);
    }
    std::function<void()> meanwhile;
    mutable std::atomic<bool> held = false;
  };
  struct Saved : PrefetchObserver {
    void OnStarted(uint64_t bytes) override { unsettled += bytes; }
    void OnSettled(uint64_t bytes, const Status&) override { unsettled -= bytes; }
    std::atomic<uint64_t> unsettled = 0;
  };
  Random random(4);
  Rig rig(random, Codec::kGzip, false, kGiB);
  Fetcher fetcher(rig.source, {{rig.disk}}, {});
  const auto holding = std::make_shared<Holding>(UnpackingOf(rig.object));
  rig.object.derivation = holding;
  holding->meanwhile = [&] {
    const auto saved = std::make_shared<Saved>();
    fetcher.Prefetch(rig.object, {0, 10}, {.priority = Priority::kFill, .observer = saved});
    EXPECT_TRUE(Eventually([&] { return saved->unsettled == 0; }));
  };
  fetcher.SetUnpacker(std::make_unique<StreamUnpacker>(fetcher));
  fetcher.Start();
  EXPECT_EQ(Must(ReadThrough(fetcher, rig.object, {0, 10})), rig.bytes.substr(0, 10));
  EXPECT_EQ(fetcher.waits(), 0);
}

TEST(StreamUnpacker, AFailureIsPassedOnAndNotRemembered) {
  Random random(2);
  Rig rig(random, Codec::kGzip, true, 0);
  rig.source.SetFaults([](const auto&) { return MemorySource::Fault{{Code::kStale, "gone"}}; });
  EXPECT_EQ(ReadThrough(rig.fetcher, rig.object, {kMiB, kMiB + 1}).status().code(), Code::kStale);
  rig.source.SetFaults([](const auto&) { return std::nullopt; });
  EXPECT_TRUE(Eventually([&] { return ReadThrough(rig.fetcher, rig.object, {kMiB, kMiB + 1}).ok(); }));
}

TEST(StreamUnpacker, StoppingAnswersThoseWhoWait) {
  Random random(3);
  Rig rig(random, Codec::kZstd, true, 0);
  rig.source.SetFaults([](const auto&) { return MemorySource::Fault{{Code::kUnavailable, "down"}}; });
  std::vector<Answer> answers(5);
  for (size_t i = 0; i < answers.size(); ++i) {
    const ByteRange range{2 * i * kMiB, 2 * i * kMiB + 1};
    rig.fetcher.Read(rig.object, range, range, answers[i].callback());
  }
  ASSERT_TRUE(Eventually([&] { return !rig.source.calls().empty(); }));
  rig.fetcher.Stop();
  for (Answer& answer : answers) EXPECT_EQ(answer.Wait().status().code(), Code::kCancelled);
}

}  // namespace
}  // namespace feedfs::test
