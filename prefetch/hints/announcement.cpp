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
// How far ahead, in places, a range's next use is looked for.
constexpr uint64_t kReuseHorizon = 1 << 18;
constexpr uint32_t kWidestMargin = 64;
constexpr uint32_t kReadsToWidenMargin = 3;
constexpr uint32_t kReadsToNarrowMargin = 64;

}  // namespace

Announcement::Announcement(Order::Ptr order, uint32_t place, TimePoint now) : order_(std::move(order)) {
  for (const FileNumber file : std::span(order_->files()).subspan(place + 1)) queue_.push_back({file});
  last_used_ = now;
}

void Announcement::Append(std::span<const FilePart> parts, TimePoint now) {
  queue_.insert(queue_.end(), parts.begin(), parts.end());
  for (const FilePart part : parts) most_pages_ = std::max(most_pages_, part.pages);
  last_used_ = now;
}

void Announcement::Follow(OrderProgress progress) {
  // The beginning of the order was forgotten while the job rested.
  if (!progress_) queue_place_ = progress.reported - queue_.size();
  progress_ = progress;
  for (; !queue_.empty() && queue_place_ < progress.done; ++queue_place_) queue_.pop_front();
}

// Ranges may overlap, and a read may reach into its neighbours. The other ranges within it are forgotten,
// since the page cache has them now.
Announcement::Unread::iterator Announcement::FindEarliest(FilePart read) {
  if (!read.is_range()) return unread_.find(read);
  auto earliest = unread_.end();
  const FilePart from{read.file, static_cast<uint32_t>(Excess(read.first_page, most_pages_)), 1};
  for (auto next = unread_.lower_bound(from);
       next != unread_.end() && next->first.start() < read.start() + read.pages;) {
    auto other = next++;
    if (!other->first.Overlaps(read)) continue;
    if (earliest == unread_.end() || other->second.place < earliest->second.place) std::swap(other, earliest);
    if (other != unread_.end() && read.range().Contains(other->first.range())) Forget(other);
  }
  return earliest;
}

void Announcement::Forget(Unread::iterator part) {
  unread_bytes_ -= part->second.bytes;
  unread_.erase(part);
}

bool Announcement::Take(FilePart read, TimePoint now) {
  const auto found = FindEarliest(read);
  if (found == unread_.end()) return false;
  const FilePart part = found->first;
  furthest_ = std::max(furthest_, found->second.place);
  latest_fetched_at_ = found->second.time;
  Forget(found);
  // A lookahead puts its ranges in the page cache, so the kernel reads nothing around them.
  if (part.is_range() && !progress_) LearnMargin(part, read);
  if (order_ && furthest_ > 2 * ++taken_ + 2 * kWindowOnTrust) queue_.clear();
  mispredictions_.clear();
  searched_ = 0;
  last_used_ = now;
  return true;
}

void Announcement::LearnMargin(FilePart part, FilePart read) {
  const uint64_t beyond =
      std::max(Excess(part.range().begin, read.range().begin), Excess(read.range().end, part.range().end));
  const auto pages = static_cast<uint32_t>(std::min<uint64_t>(beyond / FilePart::kPage, kWidestMargin));
  reads_within_half_margin_ = 2 * pages <= margin_ ? reads_within_half_margin_ + 1 : 0;
  reads_beyond_margin_ = pages > margin_ ? reads_beyond_margin_ + 1 : 0;
  if (reads_beyond_margin_ == kReadsToWidenMargin) {
    margin_ = pages;
    reads_beyond_margin_ = 0;
    FetchAnew();
  } else if (reads_within_half_margin_ == kReadsToNarrowMargin) {
    margin_ /= 2;
    reads_within_half_margin_ = 0;
  }
}

void Announcement::NoteResident(FilePart part) {
  // Without reports of progress, the open of a file is what moves the window.
  if (const auto found = unread_.find(part); found != unread_.end() && (progress_ || part.is_range()))
    Forget(found);
}

void Announcement::LookFor(FilePart read, TimePoint now) {
  if (read.is_range() && (!has_ranges() || progress_)) return;
  // The whole queue is searched only if reads in the window have stopped.
  const bool stalled = now - last_used_ > 1s || furthest_ == 0;
  const size_t reach = stalled ? queue_.size() : std::min(queue_.size(), static_cast<size_t>(kLongestWindow));
  if (searched_ > kMostSearched || (order_ && stalled)) return;
  const auto end = queue_.begin() + static_cast<ptrdiff_t>(reach);
  const auto found = std::find_if(queue_.begin(), end, [&](FilePart part) { return part.Overlaps(read); });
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
    const auto [part, place] = fetch_order_.back();
    queue_.insert(queue_.begin(), queue_place_ - place, kRead);
    queue_place_ = place;
    if (unread_.contains(part)) queue_.front() = part;
  }
  ForgetFetched();
}

void Announcement::ForgetPassed(uint64_t most_bytes) {
  for (; !fetch_order_.empty(); fetch_order_.pop_front()) {
    const auto found = unread_.find(fetch_order_.front().first);
    if (found == unread_.end() || found->second.place != fetch_order_.front().second) continue;
    const bool overtaken = found->second.place < furthest_ &&
                           last_used_ - found->second.time > kOvertakenFor && 2 * unread_bytes_ > most_bytes;
    const bool over =
        progress_ ? found->second.place < progress_->done
                  : overtaken || found->second.place + 4 * static_cast<uint64_t>(kLongestWindow) <= furthest_;
    if (!over) break;
    Forget(found);
  }
}

void Announcement::IndexAhead(const FetchSample& fetch) {
  // Those that the window has leapt over are left behind in it.
  if (last_place_.size() > 2 * kReuseHorizon)
    std::erase_if(last_place_, [&](const auto& item) { return item.second < queue_place_; });
  const uint64_t horizon = queue_place_ + std::min<uint64_t>(queue_.size(), kReuseHorizon);
  for (indexed_until_ = std::max(indexed_until_, queue_place_); indexed_until_ < horizon; ++indexed_until_) {
    const FilePart part = queue_[indexed_until_ - queue_place_];
    if (!part.is_range()) continue;
    last_place_[part.start()] = indexed_until_;
    // A list comes in many messages, and its beginning is fetched before its end is known.
    if (unread_.contains(part)) fetch({.part = part, .is_needed_again = true});
  }
}

// Of the range at the head of the queue.
bool Announcement::IsNeededAgain(FilePart part) {
  const auto last = last_place_.find(part.start());
  if (last != last_place_.end() && last->second > queue_place_) return true;
  last_place_.erase(part.start());
  return false;
}

void Announcement::Extend(uint64_t most_bytes, TimePoint now, const FetchSample& fetch) {
  ForgetPassed(most_bytes);
  // A lookahead reports a range only once while the page cache is likely to have it.
  if (has_ranges() && !progress_) IndexAhead(fetch);
  const uint64_t window =
      std::min(static_cast<uint64_t>(window_), order_ ? kWindowOnTrust + taken_ : UINT64_MAX);
  const uint64_t end = progress_ ? progress_->due : furthest_ + window;
  for (; !queue_.empty() && unread_bytes_ < most_bytes && queue_place_ < end;
       queue_.pop_front(), ++queue_place_) {
    const FilePart part = queue_.front();
    if (part == kRead || unread_.contains(part)) continue;
    const bool is_needed_again = part.is_range() && IsNeededAgain(part);
    const uint64_t bytes =
        fetch({part, most_bytes - unread_bytes_, margin_ * FilePart::kPage, is_needed_again});
    unread_[part] = {queue_place_, bytes, now};
    unread_bytes_ += bytes;
    fetch_order_.emplace_back(part, queue_place_);
  }
}

}  // namespace feedfs
