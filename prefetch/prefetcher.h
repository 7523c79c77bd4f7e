// Observes the reads of a catalog's files, and decides what to fetch before it is asked for, and what to
// keep. It serves no read. It only hands what it sees to its parts, each of which has a folder:
//   readahead/  within one file
//   fill/       whole folders and files that fit the cache
//   order/      the next files of a job whose order is known; seed/ searches for that
//   hints/      what jobs and their lookaheads report
//   retention/  which bytes are stale, needed soon or pinned
#pragma once

#include "prefetch/hints/lookaheads.h"
#include "prefetch/node.h"
#include "prefetch/retention/cache_pinner.h"

namespace feedfs {

// Thread-safe. `thread` is always the reader's.
class Prefetcher {
 public:
  // Both must outlive it.
  Prefetcher(const Catalog& catalog, Fetcher& fetcher, ClusterNode node = {});
  // As StalenessTracker::Enable.
  void JudgeStaleness() { staleness_.Enable(auto_filler_.SnapshotFits()); }
  // For a reader of a few files, which would pass for the beginning of an epoch. Before any read.
  void ForgoFills() { fills_ = false; }
  void Stop();

  // Whether it has to be told of every open, since reads that the page cache absorbs would hide a job's
  // order.
  bool NeedsOpens() const { return predicts_ && (node_.is_one_of_several() || !auto_filler_.SnapshotFits()); }
  void OnOpen(const Entry& file, int32_t thread);
  void OnEndOfOpens() {
    if (sees_opens_) sees_opens_ = false;
  }
  // Before the read is answered, so that the reader's next ones are not observed first.
  ReadAhead::Advice OnRead(const Entry& file, ByteRange range, int32_t thread);
  // A read has been answered after a download.
  void OnWaited(EntryId file, int32_t thread, Duration waited);

  // Appends to the order that has this token.
  void Announce(uint64_t token, std::vector<FilePart> parts);
  // As Lookaheads::Take.
  LookaheadReply TakeReport(uint64_t token, const LookaheadReport& report, std::span<const Entry> files,
                            std::span<const FilePart> parts) {
    const size_t count = predicts_ ? files.size() : 0;
    return lookaheads_.Take(token, report, files.first(count), parts.first(count));
  }
  // Fills a file or a folder now, displacing whatever else of the dataset is in the way.
  std::shared_ptr<Fill> Warm(const Entry& entry);

  const ReadAhead& read_ahead() const { return read_ahead_; }
  AutoFiller& auto_filler() { return auto_filler_; }
  const Lookaheads& lookaheads() const { return lookaheads_; }
  PredictorThread& predictor() { return predictor_; }
  CachePinner& pinner() { return pinner_; }

 private:
  void Observe(const Entry& file, ByteRange range, const ReadAhead::Advice& advice, int32_t thread,
               TimePoint now);

  const ClusterNode node_;
  const bool predicts_;
  bool fills_;
  std::atomic<bool> sees_opens_ = false;
  // Each uses only those before it.
  FileFlags served_;  // Those that have been read through the mount. The page cache can hold no others.
  ReadAhead read_ahead_;
  StalenessTracker staleness_;
  Filler filler_;
  AutoFiller auto_filler_;
  CachePinner pinner_;
  PredictorThread predictor_;
  Lookaheads lookaheads_;
};

}  // namespace feedfs
