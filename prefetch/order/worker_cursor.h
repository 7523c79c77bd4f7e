// One reader's way through an order, and the window ahead of it.
//
// The window holds what the reader would take, at its fastest, during several round trips, and up to twice
// that: it is topped up while the reader rests, when the downloads take no core from it, or else in bursts.
// It moves only when a prediction comes true, and is never much longer than the run of those that have. So a
// wrong guess costs few files.
#pragma once

#include <deque>
#include <utility>

#include "prefetch/order/stride.h"
#include "prefetch/order/window.h"

namespace feedfs {

// Not thread-safe.
class WorkerCursor {
 public:
  // For a reader whose latest reads, `files`, fit `order`.
  static std::optional<WorkerCursor> Recognise(const Order::Ptr& order, std::span<const FileNumber> files,
                                               TimePoint now);
  // The same worker's cursor in the next epoch, for whichever reader comes to take it.
  WorkerCursor InNextEpoch(Order::Ptr order, TimePoint now) const;

  // Has the trust that the same reader earned in another cursor.
  void TakeOverFrom(WorkerCursor& earlier) { hits_ += std::exchange(earlier.hits_, earlier.hits_ / 2) / 2; }

  // Moves on if `file` is the next. `pause` is what the reader has spent since its last, apart from waiting.
  bool Take(FileNumber file, Duration pause, TimePoint now);
  // Moves on if `file` begins a run that the stride did not foresee, or comes a little later.
  bool Realign(FileNumber file, TimePoint now);
  // Its reader had to wait.
  void NoteWait(TimePoint now);
  void Extend(Duration latency, uint64_t most_bytes, TimePoint now, const FetchSample& fetch);

  const Order::Ptr& order() const { return order_; }
  const Stride& stride() const { return stride_; }
  uint64_t turn() const { return turn_; }
  bool ended() const { return stride_.At(turn_) >= order_->size(); }
  // Its window has come to the end of the epoch.
  bool sees_end() const { return stride_.At(fetch_turn_) >= EndOfEpoch(); }
  bool awaits_reader() const { return trail_.empty() && hits_ == 0; }
  TimePoint last_used() const { return last_used_; }

  SidecarRules sidecars;
  int32_t reader = 0;
  bool has_next_epoch = false;  // InNextEpoch has been seen to.

 private:
  struct Fetched {
    uint64_t turn;
    uint64_t bytes;
    TimePoint time;
  };

  WorkerCursor(Order::Ptr order, const Stride& stride, uint64_t turn, TimePoint now)
      : order_(std::move(order)), stride_(stride), turn_(turn), fetch_turn_(turn), last_used_(now) {}
  void FetchAnew();
  void MovePast(uint64_t turn, TimePoint now);

  uint64_t EndOfEpoch() const;

  Order::Ptr order_;
  Stride stride_;
  uint64_t turn_;                // Of the next read.
  std::vector<uint32_t> trail_;  // The places that it has taken, while the stride may still need mending.
  uint64_t hits_ = 0;
  uint64_t hits_since_realign_ = 0;  // Hits since the stride was last mended.
  uint64_t earlier_hits_ = 0;        // In the epoch before.
  double log_pause_ = -7;            // A running mean, of seconds.
  double mean_pause_ = 1e-3;
  double widening_ = 1;

  std::deque<Fetched> fetched_;
  uint64_t fetched_bytes_ = 0;
  uint64_t fetch_turn_;
  TimePoint latest_fetched_at_;  // When the file that was last taken was fetched.
  TimePoint last_used_;
};

}  // namespace feedfs
