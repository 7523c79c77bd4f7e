// Tells the cache which files to keep when not all fit: those that samplers hold as their working sets, the
// one heard from last first, and then those with the highest scores. It also fetches what is newly held.
#pragma once

#include <map>
#include <thread>
#include <unordered_set>

#include "base/mutex.h"
#include "prefetch/fill/filler.h"

namespace feedfs {

// Thread-safe. Nothing waits for the network.
class CachePinner {
 public:
  // All must outlive it.
  CachePinner(const Catalog& catalog, Fetcher& fetcher, Filler& filler)
      : catalog_(catalog), fetcher_(fetcher), filler_(filler) {}
  ~CachePinner() { Stop(); }
  void Stop();

  // Of several names, it follows the one that covers most files.
  void Score(std::string_view name, std::span<const FileNumber> files, std::span<const float> scores);
  // Adds to the working set that has this token.
  void Hold(uint64_t token, std::span<const FileNumber> files);
  // With no files, it ends that set.
  void Release(uint64_t token, std::span<const FileNumber> files);
  // Whether some of the set is still to arrive. Asking keeps that going.
  bool IsFetching(uint64_t token);

  // What all pinned files may take of the cache. 0 if it cannot keep them.
  uint64_t Budget() const;
  struct Presence {
    uint64_t footprint = 0;
    bool cached = false;
  };
  // If the whole tree fits, no file takes any of the budget. A file that was just added to the token's set
  // does not count as cached until the cache has been told to keep it.
  Result<std::vector<Presence>> Look(uint64_t token, std::span<const Entry> files);

 private:
  struct WorkingSet {
    std::unordered_set<FileNumber> files;
    std::vector<FileNumber> added;  // No fill has them yet.
    std::vector<std::shared_ptr<Fill>> fills;
    TimePoint last_heard;

    ~WorkingSet() {
      for (const std::shared_ptr<Fill>& fill : fills) fill->Cancel();
    }
  };

  struct Scoring {
    std::vector<float> scores;  // By entry. NaN is none.
    uint64_t files = 0;
    TimePoint last_heard;
  };

  void Run();
  bool FitsShare() const;
  void Pin(std::vector<FileNumber> held, const std::vector<float>& scores) const;
  void Wake(bool& flag) REQUIRES(mutex_);
  bool ForgetSilent() REQUIRES(mutex_);
  std::vector<FileNumber> HeldFiles() const REQUIRES(mutex_);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  Filler& filler_;

  Mutex mutex_;
  Condition changed_;
  std::map<uint64_t, WorkingSet> sets_ GUARDED_BY(mutex_);
  std::map<std::string, Scoring, std::less<>> scorings_ GUARDED_BY(mutex_);
  bool sets_changed_ GUARDED_BY(mutex_) = false;
  bool scores_changed_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace feedfs
