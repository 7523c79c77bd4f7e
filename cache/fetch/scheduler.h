// Decides when each download is sent to the source, and retries those that fail, from the byte they reached.
//
// A waiting reader goes first. Its download is sent even when prefetching has filled the window, nothing else
// is sent while one is queued, and prefetching pauses while the store is throttling one. A request
// that is slow takes no other reader's turn, and is hedged: whichever request has the next bytes first gives
// them.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "backends/source.h"
#include "base/mutex.h"
#include "base/units.h"
#include "cache/fetch/hedging.h"

namespace feedfs {

class ConcurrencyLimit;

// Most urgent first.
enum class Priority { kReader, kReadAhead, kFill };

struct SchedulerOptions {
  int max_requests = 512;
  uint64_t max_prefetch_bytes = 128 * kMiB;  // In flight.
  // How long a download may go without receiving a byte before it fails.
  Duration retry_for = 10min;
  Duration hedge_after{};  // 0 for never.
  // While it is true, no fill is sent. It must not block, and a Pump must follow its turning false.
  std::function<bool()> holds_fills = [] { return false; };
};

struct SchedulerStats {
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t retries = 0;
  uint64_t throttled = 0;
  uint64_t hedged = 0;
  std::string latest_failure;  // Empty if a request has succeeded since.
  int in_flight = 0;
  int window = 0;
  Duration latency = 30ms;  // Of a request, lately.
};

// Thread-safe. A sink is called without `mutex_`, and on the caller's thread only once it is stopping.
class Scheduler {
 public:
  struct Download;
  using Downloads = std::vector<std::shared_ptr<Download>>;

  Scheduler(ByteSource& source, const SchedulerOptions& options);
  ~Scheduler();

  void Start();
  // Stops the source and fails every download with kCancelled, later ones too.
  void Stop();

  // These two are cheap under a lock. Pump must follow.
  // `sink` gets each byte of `range` once and in order, however many attempts that takes.
  static std::shared_ptr<Download> NewDownload(const ObjectRef& object, ByteRange range, Priority priority,
                                               std::shared_ptr<ReadSink> sink);
  void Promote(const std::shared_ptr<Download>& download, Priority priority);
  // Queues the `fresh` ones, and sends whatever may be sent now.
  void Pump(Downloads fresh = {});
  // Ends it with what it lacks of `bytes`, which are its whole object, unless it has been sent.
  void Satisfy(const std::shared_ptr<Download>& download, std::string_view bytes);

  SchedulerStats stats() const;
  // As in those, without a lock.
  Duration latency() const { return latency_; }
  int window() const { return window_; }
  uint64_t usual_bytes_in_flight() const { return usual_bytes_in_flight_; }

 private:
  struct Attempt;

  void Queue(const std::shared_ptr<Download>& download) REQUIRES(mutex_);
  std::shared_ptr<Attempt> TakeNext() REQUIRES(mutex_);
  std::shared_ptr<Attempt> NewAttempt(const std::shared_ptr<Download>& download, uint64_t from)
      REQUIRES(mutex_);
  void Send(std::vector<std::shared_ptr<Attempt>> attempts) REQUIRES(mutex_);
  void SendAllowed() REQUIRES(mutex_);
  void CountOutcome(const Attempt& attempt, const Status& status, TimePoint now) REQUIRES(mutex_);
  void OnAttemptDone(const Attempt& attempt, Status status);
  std::vector<std::shared_ptr<Attempt>> ReviewSlow(TimePoint now) REQUIRES(mutex_);
  bool ScheduleRetry(const std::shared_ptr<Download>& download, const Status& failure) REQUIRES(mutex_);
  std::vector<std::shared_ptr<Download>> TakeOverdueReaders(TimePoint now) REQUIRES(mutex_);
  void EndPause(const std::shared_ptr<Download>& download) REQUIRES(mutex_);
  void RunTimer();
  int in_flight() const REQUIRES(mutex_) { return static_cast<int>(in_flight_.size()); }

  ByteSource& source_;
  const SchedulerOptions options_;
  std::atomic<Duration> latency_ = SchedulerStats().latency;
  std::atomic<int> window_ = 0;
  std::atomic<uint64_t> usual_bytes_in_flight_ = 0;
  std::atomic<uint64_t> bytes_received_ = 0;

  mutable Mutex mutex_;  // Also guards the changing fields of every Download.
  Condition changed_;
  // By priority. A promoted download stays in its old queue too, and is skipped there.
  std::array<std::deque<std::shared_ptr<Download>>, 3> queues_ GUARDED_BY(mutex_);
  std::multimap<TimePoint, std::shared_ptr<Download>> paused_ GUARDED_BY(mutex_);
  std::list<Attempt*> in_flight_ GUARDED_BY(mutex_);
  TimePoint next_review_ GUARDED_BY(mutex_) = TimePoint::max();
  const std::unique_ptr<ConcurrencyLimit> limit_ GUARDED_BY(mutex_);
  Hedging hedging_ GUARDED_BY(mutex_);
  SchedulerStats stats_ GUARDED_BY(mutex_);
  int readers_in_flight_ GUARDED_BY(mutex_) = 0;
  int readers_stalled_ GUARDED_BY(mutex_) = 0;  // Of those.
  int readers_throttled_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_in_flight_ GUARDED_BY(mutex_) = 0;
  int sending_ GUARDED_BY(mutex_) = 0;          // Threads inside Source::Read.
  TimePoint last_progress_ GUARDED_BY(mutex_);  // Of any download.
  TimePoint last_warning_ GUARDED_BY(mutex_);
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread timer_;
};

}  // namespace feedfs
