#include <fmt/format.h>

#include <set>

#include "backends/listing/key_cuts.h"
#include "backends/listing/parallel_list.h"
#include "base/hash.h"
#include "base/text.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

// Answers at once and in order, so a request's depth is the number of round trips that had to precede it.
struct PagedStore {
  explicit PagedStore(const std::set<std::string>& all) : keys(all.begin(), all.end()) {}

  Status List(ListSink& sink) {
    const auto fetch = [&](const PageRequest& request, const PageCallback& done) { done(Serve(request)); };
    return ListInParallel(fetch, std::chrono::seconds(30), sink);
  }

  Result<Page> Serve(const PageRequest& request) {
    ++requests;
    if (fault) FEEDFS_TRY(fault(request));
    size_t at = request.token.empty() ? 0 : std::stoul(request.token);
    if (request.token.empty() && !request.start_after.empty()) {
      at = std::upper_bound(keys.begin(), keys.end(), request.start_after, less) - keys.begin();
    }
    Page page;
    for (const size_t end = std::min(keys.size(), at + page_size()); at < end; ++at)
      page.objects.push_back({keys[at]});
    // Made unique, since an empty page leaves the position as it was.
    if (at < keys.size()) page.next_token = fmt::format("{} {}", at, requests);
    return page;
  }

  std::vector<std::string> keys;
  std::function<bool(const std::string&, const std::string&)> less = std::less();
  std::function<size_t()> page_size = [] { return 100; };
  std::function<Status(const PageRequest&)> fault;
  int requests = 0;
};

std::set<std::string> RandomKeys(Random& random, size_t count) {
  const std::vector<std::string> all = {"a", "b", "z", "A", "0",  "1",  "9",   "/",
                                        "-", ".", " ", "é", "猫", "犬", "\xff"};
  std::vector<std::string> alphabet;
  for (uint64_t i = 2 + random.Below(8); i > 0; --i) alphabet.push_back(random.Pick(all));
  std::set<std::string> keys;
  for (size_t i = 0; i < count; ++i) {
    std::string key;
    for (uint64_t length = random.Below(9); length > 0; --length) key += random.Pick(alphabet);
    keys.insert(key);
  }
  return keys;
}

std::set<std::string> Numbered(int count, const std::function<std::string(int)>& name) {
  std::set<std::string> keys;
  for (int i = 0; i < count; ++i) keys.insert(name(i));
  return keys;
}

TEST(ParallelList, FindsEveryKeyOnceWhateverTheKeysAndPages) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    PagedStore store(RandomKeys(random, random.Below(1500)));
    store.page_size = [&] { return random.Below(25); };
    CollectingSink sink;
    ASSERT_OK(store.List(sink)) << seed;
    ASSERT_EQ(sink.SortedPaths(), store.keys) << seed;
    ASSERT_EQ(sink.restarts, 0) << seed;
  }
}

// Counts round trips: the pages asked for while one wave of replies is handled make up the next wave.
class WaveCounter : public CollectingSink {
 public:
  explicit WaveCounter(const PagedStore& store) : store_(store) {}
  Status Add(std::span<const ListedObject> more) override {
    if (++handled_ >= wave_end_) {
      ++waves;
      wave_end_ = store_.requests;
    }
    return CollectingSink::Add(more);
  }
  int waves = 0;

 private:
  const PagedStore& store_;
  int handled_ = 0;
  int wave_end_ = 1;
};

TEST(ParallelList, TakesFewRoundTripsWithOrWithoutFolders) {
  const std::vector<std::function<std::string(int)>> shapes = {
      [](int i) { return fmt::format("{:012}.jpg", i); },
      [](int i) { return fmt::format("ILSVRC2012_val_{}.JPEG", i); },
      [](int i) { return HashTo128(std::to_string(i)).ToHex(); },
      [](int i) { return fmt::format("train/n{:04}/{:07}.jpg", i % 500, i); },
      [](int i) {
        return fmt::format("{}/2024-{:02}-{:02}/{}", i % 2 == 0 ? "images" : "labels", i % 12, i % 29, i);
      },
      [](int i) {
        std::string key;
        AppendCodePoint(key, 0x4e00 + i % 997 * 20);
        return key + "/" + std::to_string(i);
      },
  };
  constexpr int kPages = 1000;
  for (const auto& shape : shapes) {
    PagedStore store(Numbered(kPages * 100, shape));
    WaveCounter sink(store);
    ASSERT_OK(store.List(sink));
    EXPECT_EQ(sink.objects.size(), store.keys.size());
    EXPECT_LT(sink.waves, kPages / 10) << shape(1);
    EXPECT_LT(store.requests, 2.5 * kPages) << shape(1);
  }
}

TEST(ParallelList, OnePageTakesOneRequest) {
  PagedStore store(Numbered(100, [](int i) { return std::to_string(i); }));
  CollectingSink sink;
  ASSERT_OK(store.List(sink));
  EXPECT_EQ(store.requests, 1);
}

TEST(ParallelList, LosesNothingToAStoreThatSortsOtherwise) {
  // As stores that keep real folders do, with the slash before every other character.
  const auto tree_order = [](std::string a, std::string b) {
    std::ranges::replace(a, '/', '\1');
    std::ranges::replace(b, '/', '\1');
    return a < b;
  };
  int restarts = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    PagedStore store(RandomKeys(random, 600));
    const std::vector<std::string> expected = store.keys;
    store.less = tree_order;
    store.page_size = [&] { return 1 + random.Below(10); };
    std::ranges::sort(store.keys, tree_order);
    CollectingSink sink;
    ASSERT_OK(store.List(sink));
    ASSERT_EQ(sink.SortedPaths(), expected) << seed;
    restarts += sink.restarts;
  }
  EXPECT_GT(restarts, 0);
}

TEST(ParallelList, LosesNothingToAStoreThatMishandlesTheStartingPoint) {
  const std::vector<std::function<void(PagedStore&)>> quirks = {
      [](PagedStore& store) { store.less = [](auto&, auto&) { return true; }; },   // Starts at the beginning.
      [](PagedStore& store) { store.less = [](auto&, auto&) { return false; }; },  // Finds nothing after it.
      [](PagedStore& store) {
        store.fault = [](auto& request) {
          return request.start_after.empty() ? Status() : Status(Code::kInvalid, "");
        };
      },
  };
  for (const auto& quirk : quirks) {
    PagedStore store(Numbered(3000, [](int i) { return std::to_string(i); }));
    quirk(store);
    CollectingSink sink;
    ASSERT_OK(store.List(sink));
    EXPECT_EQ(sink.SortedPaths(), store.keys);
  }
}

TEST(ParallelList, RetriesWhatMayPassAndFailsOnWhatCannot) {
  Random random(1);
  PagedStore store(Numbered(2000, [](int i) { return std::to_string(i); }));
  store.fault = [&](auto&) { return random.OneIn(4) ? Status(Code::kThrottled, "slow down") : Status(); };
  CollectingSink sink;
  ASSERT_OK(store.List(sink));
  EXPECT_EQ(sink.SortedPaths(), store.keys);

  store.fault = [](auto& request) { return request.token.empty() ? Status() : Status(Code::kDenied, "no"); };
  EXPECT_EQ(store.List(sink).code(), Code::kDenied);
}

TEST(KeyCuts, AscendStrictlyBetweenTheBounds) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const std::set<std::string> sorted = RandomKeys(random, 3);
    const std::vector<std::string> keys(sorted.begin(), sorted.end());
    if (keys.size() < 3) continue;
    const auto high = random.OneIn(3) ? std::nullopt : std::optional(keys[2]);
    const size_t count = random.Below(13);
    const std::vector<std::string> cuts = ChooseCuts(keys[0], keys[1], high, count);
    ASSERT_LE(cuts.size(), count);
    std::string before = keys[1];
    for (const std::string& cut : cuts) {
      ASSERT_TRUE(before < cut && (!high || cut < *high) && IsUtf8(cut)) << seed;
      before = cut;
    }
  }
}

}  // namespace
}  // namespace feedfs::test
