#include <thread>

#include "cache/shared/shared_cache.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

using namespace std::chrono_literals;

struct SharedBucket {
  std::mutex mutex;
  std::map<std::string, std::string> blobs;
  uint64_t one_failure_in = 0;
  bool heeds_conditions = true;
  Random random{1};

  bool Fails() { return one_failure_in > 0 && random.OneIn(one_failure_in); }
};

class MemoryBlobs : public BlobStore {
 public:
  explicit MemoryBlobs(SharedBucket& bucket) : bucket_(bucket) {}
  const std::string& name() const override { return name_; }

  void Get(const std::string& key, std::optional<ByteRange> range, Duration,
           std::function<void(Result<Blob>)> done) override {
    pool_.Submit([=, this, done = std::move(done)] { done(Find(key, range.value_or(ByteRange{0, kGiB}))); });
  }
  void Put(const std::string& key, std::string bytes, bool only_if_new, Duration,
           std::function<void(Result<Outcome>)> done) override {
    pool_.Submit([=, this, bytes = std::move(bytes), done = std::move(done)] {
      done(Store(key, bytes, only_if_new));
    });
  }
  void Stop() override { pool_.Drain(); }

 private:
  Result<Blob> Find(const std::string& key, ByteRange range) {
    const std::lock_guard lock(bucket_.mutex);
    if (bucket_.Fails()) return Status(Code::kUnavailable, "down");
    if (!bucket_.blobs.contains(key)) return Status(Code::kNotFound, "none");
    const std::string& blob = bucket_.blobs[key];
    return Blob{blob.substr(std::min(range.begin, blob.size()), range.size())};
  }
  Result<Outcome> Store(const std::string& key, const std::string& bytes, bool only_if_new) {
    const std::lock_guard lock(bucket_.mutex);
    if (bucket_.Fails()) return Status(Code::kUnavailable, "down");
    if (only_if_new && !bucket_.heeds_conditions) return Outcome::kUnsupported;
    if (only_if_new && bucket_.blobs.contains(key)) return Outcome::kExists;
    bucket_.blobs[key] = bytes;
    return Outcome::kWritten;
  }

  SharedBucket& bucket_;
  const std::string name_ = "blobs";
  ThreadPool pool_{"blobs", 2};
};

struct Machine {
  Machine(SharedBucket& bucket, const std::vector<std::string>& contents, Duration claim_timeout = 10min)
      : cache(origin, std::make_unique<MemoryBlobs>(bucket), {.claim_timeout = claim_timeout}),
        fetcher(cache, {}, {.largest_request = SharedEntry::kBlockSize}) {
    for (const std::string& bytes : contents)
      objects.push_back(origin.Put(std::to_string(objects.size()), bytes));
    fetcher.Start();
  }

  MemorySource origin;
  SharedCache cache;
  Fetcher fetcher;
  std::vector<ObjectRef> objects;
};

std::vector<std::string> SharedContents() {
  Random random(0);
  return {random.Bytes(2 * kMiB + 5), random.Bytes(1), random.Bytes(kPieceSize), random.Bytes(90'000)};
}

// Two threads on each of three machines. Returns what the origin sent.
uint64_t ReadTogether(SharedBucket& bucket, Duration claim_timeout, bool origin_cuts) {
  const std::vector<std::string> contents = SharedContents();
  std::list<Machine> machines;
  std::vector<std::jthread> readers;
  for (uint64_t seed = 0; seed < 6; ++seed) {
    if (seed % 2 == 0)
      machines.emplace_back(bucket, contents, claim_timeout)
          .origin.SetFaults([=](const MemorySource::Call& call) {
            const bool cut = origin_cuts && call.range.size() > 300'000;
            return cut ? std::optional(MemorySource::Fault{{Code::kUnreachable, "cut"}, 300'000})
                       : std::nullopt;
          });
    readers.emplace_back([&contents, &machine = machines.back(), seed] {
      Random random(seed);
      for (int i = 0; i < 40; ++i) {
        const size_t object = i % contents.size();
        const ByteRange range = random.RangeIn(contents[object].size(), i == 20 ? 2 * kMiB : 100'000);
        EXPECT_TRUE(Must(ReadThrough(machine.fetcher, machine.objects[object], range)) ==
                    contents[object].substr(range.begin, range.size()));
      }
    });
  }
  readers.clear();
  uint64_t sent = 0;
  for (Machine& machine : machines) {
    machine.fetcher.Stop();
    sent += machine.origin.bytes_sent();
  }
  return sent;
}

TEST(SharedCache, MachinesThatReadTogetherTakeOneCopy) {
  for (const bool origin_cuts : {false, true}) {
    SharedBucket bucket;
    EXPECT_LE(ReadTogether(bucket, 10min, origin_cuts), 2 * kMiB + kPieceSize + 90'006);
  }
}

TEST(SharedCache, FaultsDamageAndDeadClaimsCostOnlyDownloads) {
  for (const uint64_t one_failure_in : {0, 1, 3}) {
    SharedBucket bucket{.heeds_conditions = one_failure_in != 0};
    ReadTogether(bucket, 200ms, false);
    ASSERT_GE(bucket.blobs.size(), 5);
    int turn = 0;
    for (auto& [key, blob] : bucket.blobs) {
      if (++turn % 3 == 0) blob = SharedEntry::kClaim;
      if (turn % 3 == 1) blob.resize(blob.size() / 2);
      if (turn % 3 == 2) std::ranges::reverse(blob);
    }
    bucket.one_failure_in = one_failure_in;
    EXPECT_GT(ReadTogether(bucket, 200ms, true), kMiB);
  }
}

}  // namespace
}  // namespace feedfs::test
