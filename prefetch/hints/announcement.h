// An order that a program has announced, of files or of ranges, and the window ahead of its reads.
//
// A known order that a pool of threads shares out as they come is followed in the same way.
//
// It goes by what is read and not by readers, so it needs no process ids, and the reads may come in about
// that order rather than just that one. The window begins at the furthest part that has been read.
#pragma once

#include <deque>
#include <map>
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

  void Append(std::span<const FilePart> parts, TimePoint now);
  // From here on the window is what `progress` says.
  void Follow(OrderProgress progress);
  // Returns whether `read`, which is a file that was opened or a range that was read, met the window.
  bool Take(FilePart read, TimePoint now);
  // The page cache has `part`, so the mount may never see it read.
  void NoteResident(FilePart part);
  // For a read that met no window: catches up, if it is further on.
  void LookFor(FilePart read, TimePoint now);
  // The reader of the part that was last taken had to wait.
  void NoteWait(TimePoint now);
  void Extend(uint64_t most_bytes, TimePoint now, const FetchSample& fetch);

  // Null unless it was inferred.
  const Order::Ptr& order() const { return order_; }
  bool reports_progress() const { return progress_.has_value(); }
  bool has_ranges() const { return most_pages_ > 0; }
  size_t parts_left() const { return queue_.size() + unread_.size(); }
  TimePoint last_used() const { return last_used_; }

  SidecarRules sidecars;

 private:
  // In the queue, in place of a part that has been read. It is of no file.
  static constexpr FilePart kRead{};
  struct Fetched {
    uint64_t place;
    uint64_t bytes;
    TimePoint time;
  };
  using Unread = std::map<FilePart, Fetched>;

  Unread::iterator FindEarliest(FilePart read);
  void Forget(Unread::iterator part);
  void LearnMargin(FilePart part, FilePart read);
  void ForgetPassed(uint64_t most_bytes);
  void IndexAhead(const FetchSample& fetch);
  bool IsNeededAgain(FilePart part);
  void FetchAnew();
  void ForgetFetched();

  Order::Ptr order_;
  std::optional<OrderProgress> progress_;
  uint64_t taken_ = 0;
  std::deque<FilePart> queue_;  // Not yet fetched.
  uint64_t queue_place_ = 0;    // Of its first.
  Unread unread_;
  std::deque<std::pair<FilePart, uint64_t>> fetch_order_;  // With places. Some have been read.
  uint64_t unread_bytes_ = 0;
  uint64_t furthest_ = 0;
  double window_ = 1024;
  std::vector<uint64_t>
      mispredictions_;     // The places of the latest reads in a row that lay beyond the window.
  uint64_t searched_ = 0;  // Places, since a part was last taken.
  TimePoint latest_fetched_at_;
  TimePoint last_used_;

  uint32_t most_pages_ = 0;  // Of any range.
  // The pages that the kernel reads on either side of a range, as it does around a fault in a mapped file.
  uint32_t margin_ = 0;
  uint32_t reads_beyond_margin_ = 0;                   // In a row.
  uint32_t reads_within_half_margin_ = 0;              // Likewise.
  std::unordered_map<uint64_t, uint64_t> last_place_;  // By FilePart::start, for the head of the queue.
  uint64_t indexed_until_ = 0;
};

}  // namespace feedfs
