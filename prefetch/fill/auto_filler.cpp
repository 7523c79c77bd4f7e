#include "prefetch/fill/auto_filler.h"

#include "prefetch/footprint.h"

#include <algorithm>

namespace feedfs {
namespace {

using State = FillProgress::State;

constexpr size_t kMostAutoFills = 64;
constexpr Duration kInUse = 10s;
constexpr Duration kShortestRest = 2s;
// Reads are judged in batches, since waking for each would cost more than it does.
constexpr Duration kBetweenBatches = 8ms;

}  // namespace

bool AutoFiller::SnapshotFits() const {
  return Footprint(catalog_, catalog_.root()) <= fetcher_.cache().Usage().capacity;
}

void AutoFiller::OnRead(const Entry& file, const LargeFiles::Advice& stream, bool may_fill_folders,
                        TimePoint now) {
  reads_.Add(file.id, {file, stream, may_fill_folders, now});
  ScheduleJudging();
}

void AutoFiller::ScheduleJudging() {
  if (is_scheduled_ || is_scheduled_.exchange(true)) return;
  judge_.Post([this] {
    try {
      const Lock lock(mutex_);
      CatchUp();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reads do not depend on a fill.
    }
    std::this_thread::sleep_for(kBetweenBatches);
    is_scheduled_ = false;
    if (!reads_.empty()) ScheduleJudging();
  });
}

void AutoFiller::CatchUp() {
  std::vector<Read> reads = reads_.Take();
  std::ranges::stable_sort(reads, {}, &Read::time);
  for (const Read& read : reads) Judge(read);
}

void AutoFiller::Judge(const Read& read) {
  const auto& [file, stream, may_fill_folders, now] = read;
  if (NoteRead(file, now)) return;
  // Where files compete for the cache, a hasty fill would be downloaded again and again.
  const bool scattered = stream.scattered || (stream.suspected && SnapshotFits());
  if (scattered) StartFill({file}, file.id, true, now);
  const bool is_shard = (scattered || stream.wanders) && SnapshotFits();
  if (!may_fill_folders || !(file.size <= kSmallFile || scattered || is_shard || stream.newly_used)) return;
  if (const auto epoch = epochs_.OnFileRead(file, now, is_shard)) {
    for (const Scope& scope : epoch->scopes) StartFill(scope, file.id, epoch->shuffled, now);
  }
}

// Returns whether a fill is seeing to the file. Once a fill has ended its reads are judged afresh, because
// the cache may have lost it, or a part of it may fit where the whole did not.
bool AutoFiller::NoteRead(const Entry& file, TimePoint now) {
  bool covered = false;
  for (const AutoFill& each : fills_) {
    if (!each.fill->request().scope.Covers(file)) continue;
    each.fill->NoteRead(now);
    const State state = each.fill->state();
    covered = covered || state < State::kDone || (state == State::kDone && !IsWorthRepeating(each, now));
  }
  return covered;
}

bool AutoFiller::IsWorthRepeating(const AutoFill& each, TimePoint now) const {
  const FillProgress progress = each.fill->progress();
  if (!progress.finished()) return false;
  if (progress.state == State::kDone)
    return fetcher_.waits() - progress.waits_at_finish >= EpochDetector::kFilesForEpoch;
  // Finding out that it does not fit takes a look at every file, which must not become a core's main job.
  const Duration cost =
      progress.state == State::kTooLarge ? progress.finished_at - each.started_at : Duration();
  return now - progress.finished_at > std::max(kShortestRest, 50 * cost);
}

bool AutoFiller::FitsBesideScopesInUse(const Scope& scope, TimePoint now) const {
  uint64_t bytes = Footprint(catalog_, scope.top);
  for (const AutoFill& each : fills_) {
    const Scope& other = each.fill->request().scope;
    if (now - each.fill->last_read() < kInUse && !scope.Covers(other) && !other.Covers(scope))
      bytes += Footprint(catalog_, other.top);
  }
  return scope.shallow || bytes <= fetcher_.cache().Usage().capacity;
}

// A shuffled epoch over something new means that the user has moved on, so its fill may displace the rest of
// the dataset. That is allowed once for each scope, and never to reads in order: a pass over many folders,
// each of which fits, would otherwise evict each just before it is needed again.
void AutoFiller::StartFill(const Scope& scope, EntryId start, bool shuffled, TimePoint now) {
  bool has_displaced = false;
  std::erase_if(fills_, [&](const AutoFill& each) {
    return each.fill->request().explicit_request && IsWorthRepeating(each, now);
  });
  const auto same = std::ranges::find_if(fills_, [&](const AutoFill& each) {
    return scope.Covers(each.fill->request().scope) && each.fill->request().scope.Covers(scope);
  });
  if (same != fills_.end()) {
    if (!IsWorthRepeating(*same, now)) return;
    has_displaced = same->has_displaced ||
                    (same->fill->request().displace_before > 0 && same->fill->state() != State::kTooLarge);
    fills_.erase(same);
  }
  const bool may_displace = shuffled && !has_displaced && FitsBesideScopesInUse(scope, now);
  Keep({filler_.Add({.scope = scope,
                     .start = start,
                     .displace_before = may_displace ? WallNow() : 0,
                     .spread = shuffled}),
        now, has_displaced});
}

void AutoFiller::Keep(AutoFill fill) {
  if (fills_.size() == kMostAutoFills) {
    const auto idlest = std::ranges::min_element(fills_, {}, [](const AutoFill& each) {
      return std::pair(each.fill->state() < State::kDone, each.fill->last_read());
    });
    if (!idlest->fill->request().explicit_request) idlest->fill->Cancel();
    fills_.erase(idlest);
  }
  fills_.push_back(std::move(fill));
}

void AutoFiller::NoteExplicit(std::shared_ptr<Fill> fill) {
  const Lock lock(mutex_);
  if (fill->request().scope.top.is_folder) Keep({std::move(fill), Clock::now()});
}

bool AutoFiller::IsBeingFilled(EntryId file) {
  const Lock lock(mutex_);
  CatchUp();
  return std::ranges::any_of(fills_, [&](const AutoFill& each) {
    return each.fill->request().scope.top.Contains(file) && each.fill->state() < State::kDone;
  });
}

bool AutoFiller::IsWorthFilling(const Entry& file) {
  const Lock lock(mutex_);
  CatchUp();
  for (const AutoFill& each : fills_) {
    if (!each.fill->request().scope.Covers(file)) continue;
    if (each.fill->state() == State::kRunning) return true;
    if (each.fill->state() == State::kDone && !IsWorthRepeating(each, Clock::now())) return false;
  }
  return SnapshotFits();
}

std::vector<std::shared_ptr<const Fill>> AutoFiller::Fills() {
  const Lock lock(mutex_);
  CatchUp();
  std::vector<std::shared_ptr<const Fill>> fills;
  for (const AutoFill& each : fills_) {
    if (!each.fill->request().explicit_request) fills.push_back(each.fill);
  }
  return fills;
}

}  // namespace feedfs
