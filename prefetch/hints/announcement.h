// An order that a program has announced, and the window ahead of its reads.
//
// A known order that a pool of threads shares out as they come is followed in the same way.
//
// It goes by files and not by readers, so it needs no process ids, and the reads may come in about that order
// rather than just that one. The window begins at the furthest file that has been read.
#pragma once

#include <deque>
#include <unordered_map>

#include "prefetch/order/window.h"

namespace feedfs {

// How far a job says that it has come, in places of its order.
struct OrderProgress {
  uint64_t done = 0;  // Those before this are over, whether or not the mount saw them read.
  uint64_t due = 0;   // Those before this will be read soon.
  uint64_t reported = 0;
};

// Not thread-safe.
class Announcement {
 public:
  Announcement() = default;
  // Of what follows `place` in an order that was inferred. It earns its window, and ends if much is passed
  // over.
  Announcement(Order::Ptr order, uint32_t place, TimePoint now);

  void Append(std::span<const FileNumber> files, TimePoint now);
  // From here on the window is what `progress` says.
  void Follow(OrderProgress progress);
  // Returns whether `file` was in the window.
  bool Take(FileNumber file, TimePoint now);
  // For a file that no window had: catches up, if it is further on.
  void LookFor(FileNumber file, TimePoint now);
  // The reader of the file that was last taken had to wait.
  void NoteWait(TimePoint now);
  void Extend(uint64_t most_bytes, TimePoint now, const FetchSample& fetch);

  // Null unless it was inferred.
  const Order::Ptr& order() const { return order_; }
  bool reports_progress() const { return progress_.has_value(); }
  size_t files_left() const { return queue_.size() + unread_.size(); }
  TimePoint last_used() const { return last_used_; }

  SidecarRules sidecars;

 private:
  // In the queue, in place of a file that has been read. It is no file's number.
  static constexpr FileNumber kRead = kRootEntry;
  struct Fetched {
    uint64_t place;
    uint64_t bytes;
    TimePoint time;
  };

  void FetchAnew();
  void ForgetFetched();

  Order::Ptr order_;
  std::optional<OrderProgress> progress_;
  uint64_t taken_ = 0;
  std::deque<FileNumber> queue_;  // Not yet fetched.
  uint64_t queue_place_ = 0;      // Of its first.
  std::unordered_map<FileNumber, Fetched> unread_;
  std::deque<std::pair<FileNumber, uint64_t>> fetch_order_;  // With places. Some have been read.
  uint64_t unread_bytes_ = 0;
  uint64_t furthest_ = 0;
  double window_ = 1024;
  std::vector<uint64_t>
      mispredictions_;     // The places of the latest reads in a row that lay beyond the window.
  uint64_t searched_ = 0;  // Places, since a file was last taken.
  TimePoint latest_fetched_at_;
  TimePoint last_used_;
};

}  // namespace feedfs
