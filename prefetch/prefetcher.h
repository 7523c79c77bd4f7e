// Serves the reads of a catalog's files, and from them decides what to fetch before it is asked for:
//  - a small file whole, at its first touch;
//  - the bytes ahead of a stream in a large file (large_files.h);
//  - the columns that are being read of a Parquet file (parquet_files.h);
//  - the next files of a job whose order is known (predictor.h), or is reported by its lookahead
//  (lookaheads.h);
//  - a large file whole, once its reads scatter;
//  - the folders that an epoch runs over (epoch_detector.h).
// The last two are fills, and happen only if they fit the cache. One node of several reads only a share of a
// folder, and so fills it only once a job is lost. It also tells the cache which of the dataset's own bytes
// have gone out of use, and which matter most (cache_pinner.h).
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "archives/member_reader.h"
#include "cache/fetch/fetcher.h"
#include "catalog/catalog.h"
#include "prefetch/fill/epoch_detector.h"
#include "prefetch/fill/filler.h"
#include "prefetch/hints/lookaheads.h"
#include "prefetch/node.h"
#include "prefetch/order/predictor_thread.h"
#include "prefetch/readahead/large_files.h"
#include "prefetch/readahead/parquet_files.h"
#include "prefetch/retention/cache_pinner.h"

namespace feedfs {

// Thread-safe.
class Prefetcher {
 public:
  // Both must outlive the Prefetcher, and its reads must have been answered by the time it ends.
  Prefetcher(const Catalog& catalog, Fetcher& fetcher, ClusterNode node = {});

  // For the one Prefetcher whose catalog is all that the mount is for, before any read. Passes over a part,
  // such as a view beside it, say nothing of which of the dataset's bytes are out of use.
  void JudgeStaleness();
  // For a reader of a few files, which would pass for the beginning of an epoch. Before any read.
  void ForgoFills() { fills_ = false; }
  void Stop() {
    predictor_.Stop();
    pinner_.Stop();
    filler_.Stop();
  }

  // Whether it has to be told of every open, since reads that the page cache absorbs would hide a job's
  // order.
  bool NeedsOpens();
  // Whether it has had to search for a job's order, within about an hour.
  bool InfersOrders() const { return predictor_.infers_orders(); }
  void NoteOpen(const Entry& file, int32_t thread);
  void NoteEndOfOpens() { sees_opens_ = false; }

  // As Fetcher::Read. `range` lies within the file and is not empty.
  void Read(const Entry& file, ByteRange range, int32_t thread, ReadCallback done);
  // Appends to the order that has this token.
  void Announce(uint64_t token, std::vector<FileNumber> files);
  // As Lookaheads::Take.
  LookaheadReply TakeReport(uint64_t token, const LookaheadReport& report, std::span<const Entry> files);
  void UsePageCache(PageCacheQuery query) { predictor_.UsePageCache(std::move(query)); }

  // Fills a file or a folder now, displacing whatever else of the dataset is in the way.
  std::shared_ptr<Fill> Warm(const Entry& entry);
  // The fills that reads have prompted, oldest first.
  std::vector<std::shared_ptr<const Fill>> Fills() const;
  bool IsBeingFilled(EntryId file) const;
  // Whether it is large, and files like it are not read whole.
  bool IsReadInParts(const Entry& file) const;
  std::vector<JobReport> Jobs() { return predictor_.Report(); }
  std::vector<LookaheadSummary> LookaheadSummaries() const { return lookaheads_.Summaries(); }
  CachePinner& pinner() { return pinner_; }

 private:
  struct Guess {
    std::shared_ptr<Fill> fill;
    TimePoint started_at;
    bool has_displaced = false;  // This scope has had its one chance to push out the dataset's other bytes.
  };

  uint64_t Footprint(const Entry& entry) const;
  bool SnapshotFits() const;
  bool IsWorthFilling(const Entry& file) const;
  LargeFiles::Advice Observe(const Entry& file, ByteRange range, ParquetFiles::Advice& columns);
  void FollowColumns(const Location& file, const ParquetFiles::Advice& columns);
  ByteRange PartOfLarge(const Entry& file, uint64_t most_bytes) const;
  // These need mutex_.
  bool NoteRead(const Entry& file, TimePoint now);
  bool IsWorthRepeating(const Guess& guess, TimePoint now) const;
  void StartFill(const Scope& scope, EntryId start, bool shuffled, TimePoint now);
  bool FitsBesideScopesInUse(const Scope& scope, TimePoint now) const;
  void CountPasses(uint64_t bytes_read);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  MemberReader reader_;
  Filler filler_;
  CachePinner pinner_{catalog_, fetcher_, filler_};
  const ClusterNode node_;
  const bool predicts_;
  bool fills_ = !fetcher_.config().offline;
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<bool> sees_opens_ = false;
  ServedFiles served_{catalog_};

  mutable std::mutex mutex_;  // Guards the rest, but for judges_staleness_ and the last two.
  LargeFiles large_files_;
  ParquetFiles parquet_files_;
  EpochDetector epochs_;
  std::vector<Guess> guesses_;
  std::atomic<bool> judges_staleness_ = false;
  uint64_t read_in_pass_ = 0;
  WallTime pass_began_ = WallNow();
  WallTime previous_pass_began_ = pass_began_;

  PredictorThread predictor_;  // Its thread calls on all before it.
  Lookaheads lookaheads_{fetcher_, predictor_, filler_, served_,
                         [this](const Entry& file) { return IsWorthFilling(file); }};
};

}  // namespace feedfs
