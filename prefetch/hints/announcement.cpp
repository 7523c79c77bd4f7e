#include "prefetch/hints/announcement.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr double kLongestWindow = 16384;
constexpr uint64_t kWindowOnTrust = 64;
constexpr size_t kMispredictionsForLeap = 16;
// What the reads of others may cost, in places searched.
constexpr uint64_t kMostSearched = 1 << 28;
// A file that others have overtaken is given up after this.
constexpr Duration kOvertakenFor = 20s;

}  // namespace

Announcement::Announcement(Order::Ptr order, uint32_t place, TimePoint now) : order_(std::move(order)) {
  Append(std::span(order_->files()).subspan(place + 1), now);
}

void Announcement::Append(std::span<const FileNumber> files, TimePoint now) {
  queue_.insert(queue_.end(), files.begin(), files.end());
  last_used_ = now;
}

void Announcement::Follow(OrderProgress progress) {
  // The beginning of the order was forgotten while the job rested.
  if (!progress_) queue_place_ = progress.reported - queue_.size();
  progress_ = progress;
  for (; !queue_.empty() && queue_place_ < progress.done; ++queue_place_) queue_.pop_front();
}

bool Announcement::Take(FileNumber file, TimePoint now) {
  const auto found = unread_.find(file);
  if (found == unread_.end()) return false;
  furthest_ = std::max(furthest_, found->second.place);
  unread_bytes_ -= found->second.bytes;
  latest_fetched_at_ = found->second.time;
  unread_.erase(found);
  if (order_ && furthest_ > 2 * ++taken_ + 2 * kWindowOnTrust) queue_.clear();
  mispredictions_.clear();
  searched_ = 0;
  last_used_ = now;
  return true;
}

void Announcement::LookFor(FileNumber file, TimePoint now) {
  // The whole queue is searched only if reads in the window have stopped.
  const bool stalled = now - last_used_ > 1s || furthest_ == 0;
  const size_t reach = stalled ? queue_.size() : std::min(queue_.size(), static_cast<size_t>(kLongestWindow));
  if (searched_ > kMostSearched || (order_ && stalled)) return;
  const auto end = queue_.begin() + static_cast<ptrdiff_t>(reach);
  const auto found = std::find(queue_.begin(), end, file);
  const uint64_t distance = found - queue_.begin();
  searched_ += distance;
  if (found == end) return;
  *found = kRead;
  // Workers that each take a batch are that far apart.
  if (static_cast<double>(distance) < kLongestWindow) {
    window_ = std::clamp(static_cast<double>(queue_place_ + distance - furthest_), window_,
                         std::min(kLongestWindow, 1.25 * window_));
  }
  mispredictions_.push_back(queue_place_ + distance);
  if (mispredictions_.size() < kMispredictionsForLeap) return;
  const auto [nearest, farthest] = std::ranges::minmax(std::exchange(mispredictions_, {}));
  if (nearest < queue_place_ ||
      farthest - nearest > std::max<uint64_t>(4 * kMispredictionsForLeap, queue_.size() / 8))
    return;
  queue_.erase(queue_.begin(), queue_.begin() + static_cast<ptrdiff_t>(nearest - queue_place_));
  queue_place_ = furthest_ = nearest;
  last_used_ = now;
  ForgetFetched();
}

void Announcement::ForgetFetched() {
  unread_.clear();
  fetch_order_.clear();
  unread_bytes_ = 0;
}

void Announcement::NoteWait(TimePoint now) {
  window_ = std::min(kLongestWindow, window_ * 1.01);
  if (now - std::exchange(latest_fetched_at_, now) > kFetchedLongAgo) FetchAnew();
}

void Announcement::FetchAnew() {
  for (; !fetch_order_.empty(); fetch_order_.pop_back()) {
    const auto [file, place] = fetch_order_.back();
    queue_.insert(queue_.begin(), queue_place_ - place, kRead);
    queue_place_ = place;
    if (unread_.contains(file)) queue_.front() = file;
  }
  ForgetFetched();
}

void Announcement::Extend(uint64_t most_bytes, TimePoint now, const FetchSample& fetch) {
  for (; !fetch_order_.empty(); fetch_order_.pop_front()) {
    const auto found = unread_.find(fetch_order_.front().first);
    if (found == unread_.end() || found->second.place != fetch_order_.front().second) continue;
    const bool overtaken = found->second.place < furthest_ &&
                           last_used_ - found->second.time > kOvertakenFor && 2 * unread_bytes_ > most_bytes;
    const bool over =
        progress_ ? found->second.place < progress_->done
                  : overtaken || found->second.place + 4 * static_cast<uint64_t>(kLongestWindow) <= furthest_;
    if (!over) break;
    unread_bytes_ -= found->second.bytes;
    unread_.erase(found);
  }
  const uint64_t window =
      std::min(static_cast<uint64_t>(window_), order_ ? kWindowOnTrust + taken_ : UINT64_MAX);
  const uint64_t end = progress_ ? progress_->due : furthest_ + window;
  for (; !queue_.empty() && unread_bytes_ < most_bytes && queue_place_ < end;
       queue_.pop_front(), ++queue_place_) {
    const FileNumber file = queue_.front();
    if (file == kRead || unread_.contains(file)) continue;
    const uint64_t bytes = fetch(file, most_bytes - unread_bytes_);
    unread_[file] = {queue_place_, bytes, now};
    unread_bytes_ += bytes;
    fetch_order_.emplace_back(file, queue_place_);
  }
}

}  // namespace feedfs
