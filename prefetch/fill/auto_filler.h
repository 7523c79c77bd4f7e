// Starts the fills that reads call for: the folders that an epoch runs over (epoch_detector.h), and a large
// file whole once its reads scatter. They happen only if they fit the cache.
#pragma once

#include "base/sharded.h"
#include "base/thread_pool.h"
#include "prefetch/fill/epoch_detector.h"
#include "prefetch/fill/filler.h"
#include "prefetch/readahead/large_files.h"

namespace feedfs {

// Thread-safe.
class AutoFiller {
 public:
  // All must outlive it.
  AutoFiller(const Catalog& catalog, Fetcher& fetcher, Filler& filler)
      : catalog_(catalog), fetcher_(fetcher), filler_(filler), epochs_(catalog) {}

  // `stream` is what the read has shown, if the file is large. Without `may_fill_folders`, only the file may
  // be filled. It only queues the read, to be judged on another thread, or when a question is asked.
  void OnRead(const Entry& file, const LargeFiles::Advice& stream, bool may_fill_folders, TimePoint now);

  // A fill that the user has asked for, which reads then do not repeat.
  void NoteExplicit(std::shared_ptr<Fill> fill);

  bool SnapshotFits() const;
  bool IsBeingFilled(EntryId file);
  // Whether it lies in something that fits the cache, and has not been filled yet.
  bool IsWorthFilling(const Entry& file);
  // Its own, oldest first.
  std::vector<std::shared_ptr<const Fill>> Fills();

 private:
  struct AutoFill {
    std::shared_ptr<Fill> fill;
    TimePoint started_at;
    bool has_displaced = false;  // This scope has had its one chance to push out the dataset's other bytes.
  };

  struct Read {
    Entry file;
    LargeFiles::Advice stream;
    bool may_fill_folders;
    TimePoint time;
  };

  void ScheduleJudging();
  void CatchUp() REQUIRES(mutex_);
  void Judge(const Read& read) REQUIRES(mutex_);
  bool IsWorthRepeating(const AutoFill& each, TimePoint now) const;
  bool NoteRead(const Entry& file, TimePoint now) REQUIRES(mutex_);
  void Keep(AutoFill fill) REQUIRES(mutex_);
  void StartFill(const Scope& scope, EntryId start, bool shuffled, TimePoint now) REQUIRES(mutex_);
  bool FitsBesideScopesInUse(const Scope& scope, TimePoint now) const REQUIRES(mutex_);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  Filler& filler_;
  ShardedQueue<Read> reads_{1 << 14};
  std::atomic<bool> is_scheduled_ = false;
  Mutex mutex_;
  EpochDetector epochs_ GUARDED_BY(mutex_);
  std::vector<AutoFill> fills_ GUARDED_BY(mutex_);
  ThreadPool judge_{"feedfs-judge", 1};  // Last, since its tasks use the rest.
};

}  // namespace feedfs
