#include "cache/fetch/scheduler.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

// Leaves its reads for the test to answer.
class ManualSource : public ByteSource {
 public:
  struct Open {
    ByteRange range;
    std::shared_ptr<ReadSink> sink;
  };

  const std::string& StoreOf(const ObjectRef& object) const override { return object.key; }
  void Read(const ObjectRef&, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    const std::lock_guard lock(mutex_);
    open_.push_back({range, std::move(sink)});
  }
  void Stop() override {
    for (const Open& read : std::exchange(open_, {})) read.sink->OnDone(Stopping());
  }
  Open Next() {
    const auto has_come = [&] {
      const std::lock_guard lock(mutex_);
      return !open_.empty();
    };
    if (!Eventually(has_come)) throw std::runtime_error("no read came");
    const std::lock_guard lock(mutex_);
    Open read = open_.front();
    open_.pop_front();
    return read;
  }

 private:
  std::mutex mutex_;
  std::deque<Open> open_;
};

struct Gathered : ReadSink {
  void OnData(std::string_view more) override { bytes += ends.empty() ? more : "after the end"; }
  void OnDone(Status status) override { ends.push_back(status.code()); }

  std::string bytes;
  std::vector<Code> ends;
};

TEST(Scheduler, RacingRequestsGiveEachByteOnceHoweverTheyEnd) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const std::string bytes = random.Bytes(5000);
    ManualSource source;
    Scheduler scheduler(source, {.max_requests = 2, .hedge_after = std::chrono::milliseconds(1)});
    scheduler.Start();
    const auto gathered = std::make_shared<Gathered>();
    scheduler.Pump(
        {Scheduler::NewDownload({"key", "v", bytes.size()}, {0, bytes.size()}, Priority::kReader, gathered)});
    const auto send = [&](ManualSource::Open& read, uint64_t until) {
      for (uint64_t size = 0; read.range.begin < until; read.range.begin += size) {
        size = 1 + read.range.begin * 7 % std::min<uint64_t>(90, until - read.range.begin);
        read.sink->OnData(std::string_view(bytes).substr(read.range.begin, size));
      }
    };
    std::vector<ManualSource::Open> reads = {source.Next()};
    send(reads[0], 100);
    reads.push_back(source.Next());
    random.Shuffle(reads);

    const Code end = std::array{Code::kOk, Code::kUnreachable, Code::kStale}[seed % 3];
    std::thread other([&] { send(reads[1], 4000); });
    send(reads[0], end == Code::kOk ? bytes.size() : 3000);
    reads[0].sink->OnDone({end, ""});
    other.join();
    EXPECT_EQ(reads[1].sink->is_abandoned(), end == Code::kOk);
    send(reads[1], bytes.size());
    reads[1].sink->OnDone({});
    scheduler.Stop();
    EXPECT_THAT(gathered->ends, ElementsAre(Code::kOk));
    EXPECT_EQ(gathered->bytes, bytes);
  }
}

}  // namespace
}  // namespace feedfs::test
