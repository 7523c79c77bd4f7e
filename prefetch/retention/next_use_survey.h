// Evicts by next use, where the orders of all jobs are known and the cache is full.
//
// A job that reads every file in each epoch gains nothing by that: it hits once in each byte that the cache
// holds as the epoch begins, whichever those are. But one rank of many reads a different part each time, and
// a job may not read some of what is cached at all. So from time to time the cache is told which segments
// hold little that is due by the end of the next epoch. Only files that the next epoch will read are kept in
// their place.
#pragma once

#include <atomic>

#include "base/thread_pool.h"
#include "cache/fetch/fetcher.h"
#include "prefetch/order/predictor.h"

namespace feedfs {

// Not thread-safe.
class NextUseSurvey {
 public:
  // Both must outlive it.
  NextUseSurvey(const Catalog& catalog, Fetcher& fetcher) : catalog_(catalog), fetcher_(fetcher) {}
  ~NextUseSurvey() { Stop(); }
  void Stop();

  // Starts a survey in the background, if one is due.
  void Advance(Predictor& predictor);
  bool IsWorthKeeping(EntryId file) const { return !uses_ || uses_->again[file] || !uses_->sidecars.empty(); }

 private:
  void Survey(const NextUses& uses);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  std::shared_ptr<const NextUses> uses_;  // Null while the cache is left to itself.
  uint64_t cursors_taken_ = 0;
  uint64_t next_at_read_ = 0;
  TimePoint not_before_;
  std::atomic<bool> running_ = false;
  std::atomic<bool> stop_ = false;
  ThreadPool pool_{"feedfs-survey", 1};
};

}  // namespace feedfs
