// The cache's policies, which are pure: what is evicted, and how many requests are in flight.
#include "cache/disk/eviction_queue.h"
#include "cache/fetch/concurrency_limit.h"
#include "cache/fetch/hedging.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

constexpr uint64_t kUs = 1;
constexpr uint64_t kMounted = 2;
constexpr uint64_t kUnmounted = 3;

// Each segment is ten bytes, and was last used at the time that is its id.
std::vector<SegmentId> Evicted(const std::vector<uint64_t>& owners, Claim claim,
                               const RetentionPolicy& policy = {}) {
  std::vector<Segment> segments;
  for (size_t i = owners.size(); i-- > 0;) segments.push_back({i, {owners[i]}, 10, static_cast<WallTime>(i)});
  claim.dataset = kUs;
  return policy.ChooseVictims(segments, claim, [](uint64_t dataset) { return dataset == kMounted; }).segments;
}

TEST(Eviction, TakesUnmountedAndStaleSegmentsOldestFirst) {
  const std::vector<uint64_t> owners = {kMounted, kUnmounted, kUs, kUs, kUnmounted};
  EXPECT_THAT(Evicted(owners, {.bytes = 1}), ElementsAre(1));
  EXPECT_THAT(Evicted(owners, {.bytes = 90}), ElementsAre(1, 4));
  EXPECT_THAT(Evicted(owners, {.bytes = 90, .displace_before = 3}), ElementsAre(1, 2, 4));
}

TEST(Eviction, GoesByNextUseWhereThatIsKnown) {
  const std::vector<uint64_t> owners = {kUs, kUs, kUnmounted, kUs, kUs, kUs};
  RetentionPolicy policy;
  policy.SetStaleBefore(2);
  policy.SetUpcoming({{0, 8}, {3, 4}, {4, 0}, {5, 1}});
  EXPECT_THAT(Evicted(owners, {.bytes = 90, .open_segments = {5}}, policy), ElementsAre(4, 3, 1, 2));
  EXPECT_THAT(Evicted(owners, {.bytes = 90, .displace_before = 1}, policy), ElementsAre(4, 5, 3, 0, 1, 2));
}

TEST(Eviction, MountsInUseEndUpWithEqualShares) {
  EXPECT_THAT(Evicted(std::vector<uint64_t>(7, kMounted), {.bytes = 90}), ElementsAre(0, 1, 2));
  EXPECT_THAT(Evicted({kMounted, kMounted, kMounted, kUs, kUs}, {.bytes = 90}), ElementsAre());
}

TEST(Eviction, AMountThatNobodyReadsKeepsNothing) {
  EXPECT_THAT(Evicted({kMounted, kUs, kUs}, {.bytes = 90, .now = int64_t{2} * 3600 * 1000}), ElementsAre(0));
}

// Each segment is one byte, and all may go in the order of their ids, unless none may.
struct ModelCache {
  explicit ModelCache(SegmentId count) {
    for (SegmentId id = 0; id < count; ++id) segments.insert(segments.end(), id);
  }
  std::optional<std::vector<SegmentId>> Take(EvictionQueue::Terms terms = {}) {
    const auto rank = [&](uint64_t bytes) {
      looked_at += segments.size();
      Victims victims{.considered = segments.size()};
      for (auto id = segments.begin(); may_evict && id != segments.end() && victims.bytes < bytes;
           ++victims.bytes)
        victims.segments.push_back(*id++);
      return victims;
    };
    const auto size = [&](SegmentId id, WallTime since) {
      return since == INT64_MAX || id != used_again ? segments.count(id) : 0;
    };
    const auto taken = queue.Take(1, terms, {rank, size, segments.size()});
    if (taken) segments.erase(taken->front());
    return taken;
  }

  EvictionQueue queue;
  std::set<SegmentId> segments;
  bool may_evict = true;
  SegmentId used_again = UINT64_MAX;
  uint64_t looked_at = 0;
};

TEST(EvictionQueue, ABatchLooksAtNoMoreSegmentsInALargeCache) {
  for (const bool may_evict : {false, true}) {
    ModelCache cache(50'000);
    cache.may_evict = may_evict;
    for (SegmentId id = 0; id < 2000; ++id)
      ASSERT_EQ(cache.Take(), may_evict ? std::optional(std::vector{id}) : std::nullopt);
    EXPECT_LT(cache.looked_at / 2000, 300);
  }
}

TEST(EvictionQueue, SparesWhatWasUsedSinceAndHeedsNewsAtOnce) {
  ModelCache cache(50'000);
  cache.used_again = 1;
  EXPECT_THAT(*cache.Take(), ElementsAre(0));
  EXPECT_THAT(*cache.Take(), ElementsAre(2));
  cache.may_evict = false;
  EXPECT_FALSE(cache.Take({1, 0}));
  cache.may_evict = true;
  EXPECT_TRUE(cache.Take({1, 5}));
  EXPECT_TRUE(cache.Take({2, 0}));
}

// Keeps the window full for some rounds. `reply` gives the outcome of the nth of `in_flight` requests.
using Reply = std::pair<Code, double>;
std::vector<int> Drive(ConcurrencyLimit& window, int rounds,
                       const std::function<Reply(int n, int in_flight)>& reply) {
  std::vector<int> sizes;
  Random random(1);
  TimePoint now;
  for (int i = 0; i < rounds; ++i) {
    for (const uint64_t round = window.round(); window.round() == round;) {
      const auto [code, seconds] = reply(static_cast<int>(random.Below(window.size())), window.size());
      const auto took = std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
      window.OnFull(now);
      now += took / window.size();
      window.OnReply(round, {code, ""}, 1000, took, now);
    }
    sizes.push_back(window.size());
  }
  return sizes;
}

TEST(ConcurrencyLimit, OpensQuicklyOnAFreePath) {
  ConcurrencyLimit window(512);
  EXPECT_THAT(Drive(window, 5, [](int, int) { return Reply(Code::kOk, 0.03); }),
              ElementsAre(64, 128, 256, 512, 512));
}

TEST(ConcurrencyLimit, DoesNotTakeHandshakesForAQueue) {
  ConcurrencyLimit window(512);
  int connections = 32;
  for (int round = 0; round < 14; ++round) {
    const double seconds = std::exchange(connections, window.size()) < window.size() ? 0.2 : 0.03;
    Drive(window, 1, [&](int, int) { return Reply(Code::kOk, seconds); });
  }
  EXPECT_EQ(window.size(), 512);
}

TEST(ConcurrencyLimit, SettlesAtWhatTheStoreAllowsAndRecovers) {
  ConcurrencyLimit window(512);
  const auto sizes =
      Drive(window, 100, [](int n, int) { return Reply(n < 40 ? Code::kOk : Code::kThrottled, 0.03); });
  for (const int size : std::span(sizes).subspan(10)) EXPECT_TRUE(size >= 20 && size <= 52) << size;
  EXPECT_EQ(Drive(window, 60, [](int, int) { return Reply(Code::kOk, 0.03); }).back(), 512);
}

TEST(ConcurrencyLimit, DoesNotPileRequestsOntoAFullLink) {
  ConcurrencyLimit window(512);
  const auto full_at_20 = [](int, int in_flight) {
    return Reply(Code::kOk, 0.03 * std::max(1.0, in_flight / 20.0));
  };
  EXPECT_LE(Drive(window, 100, full_at_20).back(), 100);
}

TEST(ConcurrencyLimit, ReopensAfterThePathItselfSlows) {
  ConcurrencyLimit window(512);
  Drive(window, 10, [](int, int) { return Reply(Code::kOk, 0.02); });
  EXPECT_EQ(Drive(window, 100, [](int, int) { return Reply(Code::kOk, 0.2); }).back(), 512);
}

TEST(ConcurrencyLimit, AFewQuickRepliesAreForgotten) {
  for (const double slower : {1.7, 2.5, 4.0}) {
    ConcurrencyLimit window(4096);
    Drive(window, 2, [](int, int) { return Reply(Code::kOk, 0.01); });
    EXPECT_EQ(Drive(window, 24, [&](int, int) { return Reply(Code::kOk, 0.01 * slower); }).back(), 4096)
        << slower;
  }
}

TEST(ConcurrencyLimit, StaysNearWhatANoisyBottleneckCanUse) {
  for (const double useful : {100, 700, 3000}) {
    ConcurrencyLimit window(1 << 20);
    Random random(1);
    const std::vector<int> sizes = Drive(window, 300, [&](int, int in_flight) {
      return Reply(Code::kOk, 0.03 * std::max(1.0, in_flight / useful) *
                                  (0.5 + static_cast<double>(random.Below(100)) / 100));
    });
    EXPECT_LT(std::ranges::max(sizes), 2.5 * useful);
    EXPECT_GT(std::ranges::count_if(sizes, [&](int size) { return size >= useful; }), 260) << useful;
  }
}

TEST(ConcurrencyLimit, ClosesInAnOutageButNotForStrayFailures) {
  ConcurrencyLimit window(512);
  EXPECT_EQ(
      Drive(window, 20, [](int n, int) { return Reply(n % 10 == 0 ? Code::kUnavailable : Code::kOk, 0.03); })
          .back(),
      512);
  EXPECT_EQ(Drive(window, 20, [](int, int) { return Reply(Code::kUnreachable, 0); }).back(), 2);
}

TEST(Hedging, AddsATenthAtMostUnlessHedgesWin) {
  for (const bool winning : {false, true}) {
    Hedging hedging(std::chrono::seconds(1));
    int hedges = 0;
    for (int request = 0; request < 1000; ++request) {
      const bool hedged = hedging.TakeHedge();
      hedges += hedged ? 1 : 0;
      hedging.OnSuccess(kMiB, std::chrono::seconds(2), hedged && winning);
    }
    EXPECT_NEAR(hedges, winning ? 1000 : 108, 2);
    EXPECT_FALSE(hedging.IsSlow(200 * kKiB, std::chrono::seconds(1)));
    EXPECT_TRUE(hedging.IsSlow(20 * kKiB, std::chrono::seconds(1)));
  }
  EXPECT_FALSE(Hedging({}).TakeHedge());
}

}  // namespace
}  // namespace feedfs::test
