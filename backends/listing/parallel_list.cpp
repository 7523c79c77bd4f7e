#include "backends/listing/parallel_list.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>

#include "backends/listing/key_cuts.h"
#include "backends/listing/listing_retry.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/mutex.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kMaxRanges = 48;
constexpr size_t kMaxCutsPerPage = 12;

struct KeyRange {
  std::string low;
  std::optional<std::string> high;
  std::string token;
  std::optional<std::string> first;   // The first key seen, within the range or not.
  std::optional<std::string> last;    // The latest key seen.
  std::optional<std::string> beyond;  // The first key seen above `high`.
  PagingCheck paging;
  int failures = 0;
  TimePoint asked_at;  // When the current page was first asked for.
};

// Carries replies to the listing thread, and outlives a listing that ends early.
struct Mailbox {
  Mutex mutex;
  Condition arrived;
  std::deque<std::pair<KeyRange*, Result<Page>>> replies GUARDED_BY(mutex);
};

// One pass over the store.
class Lister {
 public:
  Lister(const PageFetcher& fetch, ListingRetry& retry, ListSink& sink, bool parallel)
      : fetch_(fetch), retry_(retry), sink_(sink), parallel_(parallel) {}

  Status Run() {
    Open(KeyRange());
    while (open_ranges_ > 0 && trusted_) {
      SendDue();
      Lock lock(mailbox_->mutex);
      const bool can_send = !due_.empty() && in_flight_ < max_ranges_;
      const TimePoint until = can_send ? due_.begin()->first : Clock::now() + 1h;
      if (!mailbox_->arrived.wait_until(
              lock, until, [&]() REQUIRES(mailbox_->mutex) { return !mailbox_->replies.empty(); }))
        continue;
      auto [range, page] = std::move(mailbox_->replies.front());
      mailbox_->replies.pop_front();
      lock.unlock();
      --in_flight_;
      const std::optional<TimePoint> again = retry_.After(page.status(), range->asked_at, ++range->failures);
      FEEDFS_TRY(page.ok() ? Accept(*range, *page) : Retry(*range, page.status(), again));
    }
    CheckSeams();
    return {};
  }

  // False if the store did not behave as ranges need it to. Only a parallel pass can end so.
  bool trusted() const { return trusted_; }

 private:
  void Open(const KeyRange& range) {
    ++open_ranges_;
    due_.emplace(Clock::now(), &ranges_.emplace(range.low, range).first->second);
  }

  void SendDue() {
    while (!due_.empty() && due_.begin()->first <= Clock::now() && in_flight_ < max_ranges_) {
      KeyRange* range = due_.extract(due_.begin()).mapped();
      if (range->failures == 0) range->asked_at = Clock::now();
      ++in_flight_;
      fetch_({range->low, range->token}, [mailbox = mailbox_, range](Result<Page> page) {
        const Lock lock(mailbox->mutex);
        mailbox->replies.emplace_back(range, std::move(page));
        mailbox->arrived.notify_one();
      });
    }
  }

  Status Retry(KeyRange& range, const Status& failure, std::optional<TimePoint> again) {
    if (!failure.transient()) {
      if (range.low.empty()) return failure;
      trusted_ = false;  // Perhaps it is only the starting point that the store refuses.
      return {};
    }
    if (failure.code() == Code::kThrottled) max_ranges_ = std::max<size_t>(1, max_ranges_ * 3 / 4);
    if (!again) return failure;
    due_.emplace(*again, &range);
    return {};
  }

  Status Accept(KeyRange& range, const Page& page) {
    range.failures = 0;
    if (max_ranges_ < kMaxRanges) ++max_ranges_;
    FEEDFS_TRY(range.paging.Add(page));
    std::span<const ListedObject> objects = page.objects;
    if (parallel_ && !objects.empty()) {
      trusted_ = Ascends(range, objects);
      if (!trusted_) return {};
      if (!range.first) range.first = objects.front().path;
      range.last = objects.back().path;
      if (range.high && *range.last > *range.high) {
        const auto beyond = std::ranges::upper_bound(objects, *range.high, {}, &ListedObject::path);
        range.beyond = beyond->path;
        objects = {objects.begin(), beyond};
      }
    }
    if (range.beyond || page.next_token.empty()) {
      --open_ranges_;
    } else {
      range.token = page.next_token;
      due_.emplace(Clock::now(), &range);
      if (parallel_ && !objects.empty()) Cut(range, objects.front().path, objects.back().path);
    }
    SendDue();
    return sink_.Add(objects);
  }

  static bool Ascends(const KeyRange& range, std::span<const ListedObject> objects) {
    const std::string& first = objects.front().path;
    const bool follows = range.last ? first > *range.last : range.low.empty() || first > range.low;
    return follows &&
           std::ranges::adjacent_find(objects, std::greater_equal(), &ListedObject::path) == objects.end();
  }

  void Cut(KeyRange& range, const std::string& page_first, const std::string& page_last) {
    const size_t room = std::min<size_t>(kMaxCutsPerPage, Excess(max_ranges_, open_ranges_));
    const std::vector<std::string> cuts = ChooseCuts(page_first, page_last, range.high, room);
    for (auto cut = cuts.rbegin(); cut != cuts.rend(); ++cut) {
      Open({.low = *cut, .high = range.high});
      range.high = *cut;
    }
  }

  void CheckSeams() {
    const KeyRange* before = nullptr;
    for (const auto& [low, range] : ranges_) {
      if (before != nullptr && before->beyond != range.first) trusted_ = false;
      before = &range;
    }
  }

  const PageFetcher& fetch_;
  ListingRetry& retry_;
  ListSink& sink_;
  const bool parallel_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::map<std::string, KeyRange> ranges_;  // By `low`; finished ones too.
  std::multimap<TimePoint, KeyRange*> due_;
  size_t open_ranges_ = 0;
  size_t in_flight_ = 0;
  size_t max_ranges_ = kMaxRanges;
  bool trusted_ = true;
};

}  // namespace

Status PagingCheck::Add(const Page& page) {
  // A long run of deleted versions gives empty pages too.
  constexpr size_t kMostInVain = 1000;
  if (page.next_token.empty()) return {};
  if (!tokens_.insert(HashTo64(page.next_token)).second)
    return IoError("the store sends the same page again and again; check that it can list in pages");
  const std::string_view last = !page.objects.empty()   ? std::string_view(page.objects.back().path)
                                : !page.folders.empty() ? std::string_view(page.folders.back())
                                                        : std::string_view();
  const bool advances = last_paths_.insert(HashTo64(last)).second;
  pages_in_vain_ = advances ? 0 : pages_in_vain_ + 1;
  if (pages_in_vain_ <= kMostInVain) return {};
  return IoError(
      "the store has sent more than the limit of {} in a row with no new object; check "
      "that it can list in pages, or remove its delete markers",
      FormatCount(kMostInVain, "page"));
}

Status ListInParallel(const PageFetcher& fetch, Duration retry_for, ListSink& sink) {
  ListingRetry retry(retry_for);
  Lister parallel(fetch, retry, sink, true);
  FEEDFS_TRY(parallel.Run());
  if (parallel.trusted()) return {};
  LogInfo("listing one page at a time, because the store does not list in byte order or is being written to");
  sink.Restart();
  return Lister(fetch, retry, sink, false).Run();
}

}  // namespace feedfs
