// What feedfs doctor finds out about a source.

#include <algorithm>

#include "base/mutex.h"
#include "base/units.h"
#include "daemon/doctor/doctor.h"

namespace feedfs {
namespace {

using Verdict = Checkup::Verdict;

constexpr size_t kSampleSize = 256;
constexpr size_t kParallelReads = 32;
constexpr uint64_t kReadSize = 4 * kMiB;
constexpr uint64_t kMostBytes = 512 * kMiB;
constexpr Duration kMeasuringTime = 3s;

class Sample : public ListSink {
 public:
  Status Add(std::span<const ListedObject> objects) override {
    for (const ListedObject& object : objects) {
      if (object.readable && !object.path.ends_with('/'))
        files.push_back({object.path, object.version, object.size});
    }
    return is_full() ? Status(Code::kCancelled, "") : Status();
  }
  void Restart() override { files.clear(); }
  void NoteRoot(const std::string& noted) override { root = noted; }
  bool is_full() const { return files.size() >= kSampleSize; }

  std::string root;
  std::vector<ObjectRef> files;
};

struct Piece {
  const ObjectRef* object;
  ByteRange range;
};

struct Outcome {
  Status failure;  // The first.
  size_t failures = 0;
  size_t reads = 0;
  uint64_t bytes = 0;
  bool ranges_ignored = false;
  Duration time{};
};

// One sink for all the reads of a measurement.
class Trial : public ReadSink {
 public:
  // Starts no more reads once the measuring time is over.
  static Outcome Run(Source& source, std::span<const Piece> pieces) {
    const auto trial = std::make_shared<Trial>();
    const TimePoint start = Clock::now();
    size_t started = 0;
    Lock lock(trial->mutex_);
    for (; started < pieces.size() && (started == 0 || Clock::now() < start + kMeasuringTime); ++started) {
      lock.unlock();
      source.Read(*pieces[started].object, pieces[started].range, trial);
      lock.lock();
      trial->done_.wait(lock, [&]() REQUIRES(trial->mutex_) {
        return started + 1 - trial->outcome_.reads < kParallelReads;
      });
    }
    trial->done_.wait(lock, [&]() REQUIRES(trial->mutex_) { return trial->outcome_.reads == started; });
    trial->outcome_.time = Clock::now() - start;
    return trial->outcome_;
  }

  void OnData(std::string_view bytes) override {
    const Lock lock(mutex_);
    outcome_.bytes += bytes.size();
  }
  void OnRangeIgnored() override {
    const Lock lock(mutex_);
    outcome_.ranges_ignored = true;
  }
  void OnDone(Status status) override {
    const Lock lock(mutex_);
    ++outcome_.reads;
    if (!status.ok() && outcome_.failures++ == 0) outcome_.failure = std::move(status);
    done_.notify_all();
  }

 private:
  Mutex mutex_;
  Condition done_;
  Outcome outcome_ GUARDED_BY(mutex_);
};

Outcome ReadLastByte(Source& source, const ObjectRef& object) {
  const Piece piece{&object, {object.size - 1, object.size}};
  Outcome outcome = Trial::Run(source, {&piece, 1});
  // The first failure may only have found the region, or renewed a token.
  return outcome.failure.transient() ? Trial::Run(source, {&piece, 1}) : outcome;
}

void CheckLatency(Source& source, const ObjectRef& object, Checkup& checkup) {
  constexpr size_t kTries = 5;
  const Piece piece{&object, {0, 1}};
  std::vector<Duration> times;
  for (size_t i = 0; i < kTries; ++i) {
    const Outcome outcome = Trial::Run(source, {&piece, 1});
    if (outcome.failure.ok()) times.push_back(outcome.time);
  }
  if (times.empty())
    return checkup.Add("latency", Verdict::kWarning, "no short read succeeded; try again later");
  std::ranges::sort(times);
  const double milliseconds = 1000 * Seconds(times[times.size() / 2]);
  const bool far = milliseconds > 150;
  checkup.Add(
      "latency", far ? Verdict::kWarning : Verdict::kOk,
      fmt::format(
          "{:.1f} ms a request{}", milliseconds,
          far ? "; a first epoch will start slowly, so train nearer the store, or run 'feedfs warm' first"
              : ""));
}

void CheckThroughput(Source& source, const std::vector<ObjectRef>& files, Checkup& checkup) {
  std::vector<Piece> pieces;
  uint64_t planned = 0;
  for (const ObjectRef& file : files) {
    for (uint64_t begin = 0; begin < file.size && planned < kMostBytes && pieces.size() < kSampleSize;
         begin += kReadSize) {
      pieces.push_back({&file, {begin, std::min(file.size, begin + kReadSize)}});
      planned += pieces.back().range.size();
    }
  }
  const Outcome outcome = Trial::Run(source, pieces);
  const double rate = static_cast<double>(outcome.bytes) / Seconds(outcome.time);
  const std::string figures = fmt::format("{}/s, from {} in {}", FormatSize(static_cast<uint64_t>(rate)),
                                          FormatSize(outcome.bytes), FormatCount(outcome.reads, "request"));
  if (outcome.failures > 0) {
    return checkup.Add(
        "throughput", outcome.failure.transient() ? Verdict::kWarning : Verdict::kFailed,
        fmt::format("{}, of which {} failed ({}){}", figures, outcome.failures, outcome.failure.message(),
                    outcome.failure.transient()
                        ? "; a mount retries and slows down, and --max-requests sets its limit"
                        : ""));
  }
  // With less, the figure tells of the latency and not of the link.
  const bool telling = outcome.bytes >= kReadSize && outcome.time >= 1s;
  if (!telling || rate >= 20 * kMiB) return checkup.Add("throughput", Verdict::kOk, figures);
  checkup.Add("throughput", Verdict::kWarning,
              figures +
                  "; a GPU may want more, so run 'feedfs warm' first, or for a web server of your own raise "
                  "--host-connections");
}

}  // namespace

void CheckSource(Source& source, Checkup& checkup) {
  Sample sample;
  const TimePoint start = Clock::now();
  const Result<std::string> root = source.List(sample);
  const Status listed = sample.is_full() ? Status() : root.status();
  if (listed.code() == Code::kDenied) return checkup.Add("credentials", Verdict::kFailed, listed.message());
  if (!listed.ok()) return checkup.Add("reach", Verdict::kFailed, listed.message());
  checkup.Add("reach", Verdict::kOk,
              fmt::format("listed {}{} of {} in {}", sample.is_full() ? "the first " : "",
                          FormatCount(sample.files.size(), "file"), source.name(),
                          FormatDuration(Clock::now() - start)));
  if (!source.credentials().empty()) checkup.Add("credentials", Verdict::kOk, source.credentials());

  std::vector<ObjectRef>& files = sample.files;
  std::erase_if(files, [](const ObjectRef& file) { return file.size == 0; });
  if (files.empty())
    return checkup.Add("reads", Verdict::kWarning, "no file with any bytes was found; check the source");
  for (ObjectRef& file : files) file.key.insert(0, root.ok() ? *root : sample.root);
  std::ranges::stable_sort(files, std::greater(), &ObjectRef::size);
  // Where ranges are ignored, the last byte of the largest would take all of it.
  size_t chosen = 0;
  while (files[chosen].size > kReadSize && chosen + 1 < files.size() && files[chosen + 1].size > 1) ++chosen;
  const ObjectRef& subject = files[chosen];
  const Piece probe{&subject, {0, 1}};
  Outcome outcome = Trial::Run(source, {&probe, 1});
  if (!outcome.ranges_ignored) outcome = ReadLastByte(source, subject);
  if (!outcome.failure.ok())
    return checkup.Add("reads", Verdict::kFailed,
                       fmt::format("cannot read {}: {}", subject.key, outcome.failure.message()));
  if (outcome.ranges_ignored) {
    // Neither figure would be of the server, since reads are then served from a copy.
    return checkup.Add("ranges", Verdict::kWarning,
                       "the server sends whole files only, so reading within a large one waits for "
                       "all before it; serve them with nginx or from a bucket");
  }
  checkup.Add("ranges", Verdict::kOk, "parts of files can be read");
  CheckLatency(source, subject, checkup);
  CheckThroughput(source, files, checkup);
}

}  // namespace feedfs
