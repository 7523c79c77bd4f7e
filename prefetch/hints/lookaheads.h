// The mount's side of the lookahead: a copy of a job's loader that runs ahead of it and reports the files and
// ranges of each batch. docs/prefetch.md explains it, and docs/formats.md has the message.
#pragma once

#include <deque>
#include <map>

#include "base/mutex.h"
#include "prefetch/fill/filler.h"
#include "prefetch/order/predictor_thread.h"

namespace feedfs {

struct LookaheadReport {
  uint32_t process = 0;  // The trainer, by its own numbering.
  uint64_t batch = 0;    // The last that the report's files belong to.
  uint64_t done = 0;     // The batches before this one have been read.
  uint64_t due = 0;      // Those before this one will be soon.
  bool lone = false;     // The loader has one reader.
  std::string problem;   // Why the copy was ended, or could not begin.
};

struct LookaheadReply {
  enum class Filling : uint8_t { kNo, kBusy, kWantsMore };

  uint64_t unread = 0;  // Reported files of batches that are done, which nobody has read.
  uint64_t waits = 0;   // As FetcherStats::waits.
  Duration latency{};
  Filling filling = Filling::kNo;  // With what is not yet due.
  uint64_t downloads = 0;          // The mount's requests.
};

// For `status`.
struct LookaheadSummary {
  enum class State { kRunning, kIdle, kEnded };

  uint32_t process = 0;
  State state = State::kIdle;
  uint64_t files = 0;
  uint64_t ranges = 0;
  uint64_t unread = 0;
  std::string problem;  // The latest.
  TimePoint last_heard;
};

// What is due goes to the PredictorThread's window. If the data fits the cache, the rest is filled in the
// same order. Thread-safe.
class Lookaheads {
 public:
  // All must outlive it.
  Lookaheads(Fetcher& fetcher, PredictorThread& predictor, Filler& filler, const FileFlags& served,
             AutoFiller& auto_filler)
      : fetcher_(fetcher),
        predictor_(predictor),
        filler_(filler),
        served_(served),
        auto_filler_(auto_filler) {}

  // `token` tells the copies apart. `files` has the entry of each part.
  LookaheadReply Take(uint64_t token, const LookaheadReport& report, std::span<const Entry> files,
                      std::span<const FilePart> parts);

  // One for each process, the latest first.
  std::vector<LookaheadSummary> Summaries() const;

 private:
  // What one report names, which may span several small batches.
  struct Batches {
    uint64_t first;
    uint64_t last;
    uint64_t end;  // The place after its last part.
  };
  struct Copy {
    std::deque<Batches> batches;  // Those that are not done.
    std::deque<FilePart> parts;   // Theirs.
    uint64_t next_batch = 0;
    OrderProgress progress;
    uint64_t unread = 0;
    std::deque<std::shared_ptr<Fill>> fills;  // Unfinished.
    bool has_ranges = false;
    bool fits = false;
    bool fill_failed = false;
    TimePoint last_heard;

    ~Copy() {
      for (const std::shared_ptr<Fill>& fill : fills) fill->Cancel();
    }
  };

  void Advance(Copy& copy, const LookaheadReport& report) const REQUIRES(mutex_);
  LookaheadReply::Filling FillAhead(Copy& copy, std::span<const Entry> files) REQUIRES(mutex_);

  Fetcher& fetcher_;
  PredictorThread& predictor_;
  Filler& filler_;
  const FileFlags& served_;
  AutoFiller& auto_filler_;

  mutable Mutex mutex_;
  std::map<uint64_t, Copy> copies_ GUARDED_BY(mutex_);
  std::map<uint32_t, LookaheadSummary> summaries_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
