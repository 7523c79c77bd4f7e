// Finds the order in which jobs read, and has their next files fetched. docs/prediction.md explains it.
//
// Each thread that opens files is a ThreadTrace, and those of one parent are a job. A sample that the
// KnownOrders did not expect goes into its reader's trace. While a job has such traces and is kept waiting,
// an OrderSearch looks for an order that explains them. There is no clock or thread in here, so traces can be
// replayed.
#pragma once

#include <atomic>
#include <map>

#include "prefetch/order/job_report.h"
#include "prefetch/order/known_orders.h"
#include "prefetch/order/thread_trace.h"
#include "prefetch/order/wait_map.h"
#include "prefetch/seed/order_search.h"

namespace feedfs {

struct ReadEvent {
  enum class Kind : uint8_t {
    kOpen,
    kRead,    // Of a file's beginning or end. It stands for an open, if the kernel sends none.
    kRange,   // A read in a file whose ranges are announced, or whose reads are scattered.
    kPeek,    // Any other read in a large file that is not part of a stream. For ReusedRanges.
    kWaited,  // A read has been answered after a download.
  };
  Kind kind;
  int32_t thread;
  FilePart part;
  TimePoint time;
  Duration waited{};
};

// Not thread-safe.
class Predictor {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    // Starts on the item's range, or on as much of its file as suits that, and returns how much it is.
    virtual uint64_t Fetch(const Entry& file, const WindowItem& item) = 0;
    // What the workers of one job have in common.
    virtual int64_t JobOf(int32_t thread) = 0;
    // Runs tasks one at a time, on any thread. They must have ended before the Predictor does.
    virtual void Solve(std::function<void()> task) = 0;
    virtual Duration Latency() = 0;
    // What the windows may hold together.
    virtual uint64_t Budget() = 0;
    // Whether the cache is being filled with the file's folder.
    virtual bool IsBeingFilled(FileNumber file) = 0;
  };

  // The orders hold about `order_memory` at most.
  Predictor(const Catalog& catalog, Host& host, uint64_t order_memory,
            double search_budget = OrderSearch::kBudget)
      : catalog_(catalog),
        host_(host),
        search_budget_(search_budget),
        indexes_(catalog, order_memory),
        known_orders_(order_memory / 2,
                      [&host](std::function<void()> task) { host.Solve(std::move(task)); }) {}

  void Observe(const ReadEvent& event);
  void Announce(uint64_t token, std::span<const FilePart> parts, TimePoint now,
                std::optional<OrderProgress> progress = {}) {
    announced_at_ = now;
    known_orders_.Announce(token, parts, progress, now);
  }
  // The page cache has a part that was to be fetched.
  void NoteResident(FilePart part) { known_orders_.NoteResident(part); }

  // Moves the windows and the searches on. To be called after some events, and now and then while it returns
  // true.
  bool Advance(TimePoint now);
  // Cuts the searches short. Thread-safe.
  void StopSearching() { stop_ = true; }

  std::vector<JobReport> Report(TimePoint now) const;
  // Whether one has been kept waiting for long, by reads that nothing foresees.
  bool HasLostJob(TimePoint now) const;
  bool HasSearched() const;
  bool HasRanges(TimePoint now) const { return known_orders_.HasRanges(now); }
  // None if it cannot be told of every job.
  std::optional<NextUses> FindNextUses();
  // Changes whenever a reader takes up a cursor.
  uint64_t cursors_taken() const { return cursors_taken_; }

 private:
  // Shared with the task that does a step.
  struct Search {
    Search(IndexCache& indexes, const std::atomic<bool>& stop, double budget)
        : order_search(indexes, stop, budget) {}
    OrderSearch order_search;
    OrderSearch::Outcome outcome;
    std::atomic<bool> running = false;
  };
  struct Job {
    explicit Job(uint64_t entries) : by_region(entries) {}

    JobReport report;
    WaitMap by_region;
    SidecarRules sidecars = std::make_shared<const std::vector<SidecarRule>>();  // For its next readers.
    std::shared_ptr<Search> search;
    Order::Ptr order;                       // The latest that it followed.
    std::weak_ptr<Announcement> lookahead;  // The latest that foresaw one of its reads.
    size_t mispredictions = 0;              // In a row.
    std::vector<FileNumber> latest;         // Samples, of all its readers.
    TimePoint mispredicted_since;
    TimePoint last_wait;
    TimePoint next_step;
    bool in_vain = false;  // The search has nothing more to give for this epoch.
  };
  struct Thread {
    ThreadTrace reader;
    Job* job;
    KnownOrders::Match match;
    FilePart latest_range;      // That it has read.
    bool was_foreseen = false;  // Its latest sample.
  };

  Thread& ThreadOf(int32_t id);
  void NoteFile(Thread& thread, FileNumber file, TimePoint now);
  void NoteRange(Thread& thread, FilePart read, TimePoint now);
  static void Count(Job& job, FileNumber file);
  static void CountMisprediction(Job& job, FileNumber file);
  bool RecogniseUnorderedPool(Thread& thread, TimePoint now);
  void NoteExplained(Thread& thread);
  void NoteWait(Thread& thread, const ReadEvent& event);
  uint64_t FetchSample(const WindowItem& item, const SidecarRules& sidecars);
  static bool HasLookahead(const Job& job, TimePoint now);
  static bool IsWaiting(const Job& job, TimePoint now);
  bool AdvanceSearch(Job& job, TimePoint now);
  Evidence GatherEvidence(const Job& job, TimePoint now) const;
  void Adopt(Job& job, const Order::Ptr& order, TimePoint now);
  void ForgetIdle(TimePoint now);

  const Catalog& catalog_;
  Host& host_;
  const double search_budget_;
  IndexCache indexes_;  // The tasks'.
  std::atomic<bool> stop_ = false;
  KnownOrders known_orders_;
  std::map<int64_t, Job> jobs_;
  std::map<int32_t, Thread> threads_;
  uint64_t cursors_taken_ = 0;
  TimePoint next_tidying_;
  std::optional<TimePoint> announced_at_;

  bool sees_opens_ = false;
};

}  // namespace feedfs
