// Runs the Predictor on threads of its own, so that all a read does for it is queue an event.
#pragma once

#include <thread>

#include "base/sharded.h"
#include "base/thread_pool.h"
#include "prefetch/file_flags.h"
#include "prefetch/fill/auto_filler.h"
#include "prefetch/fill/nearby_ranges.h"
#include "prefetch/order/predictor.h"
#include "prefetch/readahead/read_ahead.h"
#include "prefetch/retention/next_use_survey.h"
#include "prefetch/retention/reused_ranges.h"
#include "prefetch/retention/staleness.h"

namespace feedfs {

// Asks whether the kernel's page cache holds the byte at `offset`. The answer may come on any thread, or
// never.
using PageCacheQuery =
    std::function<void(EntryId file, uint64_t offset, std::function<void(bool held)> answer)>;

// Thread-safe.
class PredictorThread : private Predictor::Host {
 public:
  // All must outlive it.
  PredictorThread(const Catalog& catalog, Fetcher& fetcher, const FileFlags& served, ReadAhead& read_ahead,
                  AutoFiller& fills, const StalenessTracker& staleness);
  ~PredictorThread() override { Stop(); }
  void Stop();

  // The first of either starts the thread.
  void Observe(const ReadEvent& event) {
    inbox_->Add(event);
    Start();
  }
  void Announce(uint64_t token, std::vector<FilePart> parts, std::optional<OrderProgress> progress);
  // From here on, what the page cache holds is not fetched.
  void UsePageCache(PageCacheQuery query);
  void NoteWait(const ReadEvent& event) { inbox_->Add(event); }
  // With all that has been observed.
  std::vector<JobReport> Report();
  // As Predictor::HasLostJob, lately.
  bool has_lost_job() const { return has_lost_job_; }
  // Whether it has had to search for a job's order, within about an hour.
  bool infers_orders() const { return infers_orders_; }

 private:
  struct Announced {
    uint64_t token;
    std::vector<FilePart> parts;
    std::optional<OrderProgress> progress;
  };
  // The page cache's, about a part that was to be fetched.
  struct Answer {
    FilePart part;
    ByteRange range;
    bool held;
  };
  struct Inbox {
    void Add(const ReadEvent& event);
    void Add(const Answer& answer);
    void Wake() REQUIRES(mutex);

    ShardedQueue<ReadEvent> events{1 << 16};  // By reader.
    std::atomic<bool> sleeping = false;
    Mutex mutex;  // A read takes it only to wake the thread.
    Condition changed;
    std::vector<Announced> announcements GUARDED_BY(mutex);
    std::vector<Answer> answers GUARDED_BY(mutex);
    PageCacheQuery ask_page_cache GUARDED_BY(mutex);
    bool stopping GUARDED_BY(mutex) = false;
  };

  void Start();
  void Guard(const std::function<void()>& work);
  void Run();
  bool Work() REQUIRES(mutex_);
  void Download(const Entry& file, const Location& location, FilePart part, ByteRange range) REQUIRES(mutex_);
  void ForgetEndedHints() REQUIRES(mutex_);
  void FinishRound() REQUIRES(mutex_);

  uint64_t Fetch(const Entry& file, const WindowItem& item) override REQUIRES(mutex_);
  int64_t JobOf(int32_t thread) override;
  void Solve(std::function<void()> task) override;
  Duration Latency() override { return fetcher_.latency(); }
  uint64_t Budget() override { return fetcher_.read_ahead_budget(); }
  bool IsBeingFilled(FileNumber file) override { return fills_.IsBeingFilled(file); }

  const Catalog& catalog_;
  Fetcher& fetcher_;
  const FileFlags& served_;
  ReadAhead& read_ahead_;
  AutoFiller& fills_;
  const StalenessTracker& staleness_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::once_flag started_;
  std::thread thread_;
  std::atomic<bool> has_lost_job_ = false;
  std::atomic<bool> infers_orders_ = false;

  Mutex mutex_;  // No read takes it.
  PageCacheQuery ask_page_cache_ GUARDED_BY(mutex_);
  Predictor predictor_ GUARDED_BY(mutex_);
  NextUseSurvey survey_ GUARDED_BY(mutex_);
  ReusedRanges reused_ GUARDED_BY(mutex_);
  // What is wanted in this round.
  Fetcher::Batch batch_ GUARDED_BY(mutex_){fetcher_};
  NearbyRanges ranges_ GUARDED_BY(mutex_);
  NearbyRanges no_store_ranges_ GUARDED_BY(mutex_);
  ThreadPool solver_{"feedfs-solve", 1};
};

}  // namespace feedfs
