#include "prefetch/prefetcher.h"

#include <algorithm>

namespace feedfs {
namespace {

using State = FillProgress::State;

constexpr size_t kMaxGuesses = 64;
constexpr Duration kInUse = std::chrono::seconds(10);
constexpr Duration kShortestRest = std::chrono::seconds(2);
constexpr WallTime kLongUnused = std::chrono::milliseconds(std::chrono::days(7)).count();

uint64_t Footprint(const Entry& entry) {
  return CacheFootprint(entry.size, entry.is_folder ? entry.files : 1);
}

}  // namespace

Prefetcher::Prefetcher(const Catalog& catalog, Fetcher& fetcher)
    : catalog_(catalog),
      fetcher_(fetcher),
      filler_(catalog, fetcher),
      large_files_(fetcher.options().memory / 2),
      epochs_(catalog) {}

void Prefetcher::JudgeStaleness() {
  // If the whole snapshot fits, then a cache that is full of this dataset is full of its earlier versions.
  const bool fits = Footprint(catalog_.root()) <= fetcher_.Capacity();
  fetcher_.SetStaleBefore(fits ? pass_began_ : pass_began_ - kLongUnused);
  judges_staleness_ = true;
}

void Prefetcher::Read(const Entry& file, ByteRange range, ReadCallback done) {
  const Result<ObjectRef> object = catalog_.ObjectOf(file);
  if (!object.ok()) return done(object.status(), {});
  // Before the answer, which lets the reader go on: its next reads must not be observed ahead of this one.
  const LargeFiles::Advice advice = Observe(file, range);
  const ByteRange whole{0, file.size};
  const ByteRange pieces{RoundDown(range.begin, kPieceSize), RoundUp(range.end, kPieceSize)};
  fetcher_.Read(*object, range, file.size <= kSmallFile ? whole : whole.Intersect(pieces), std::move(done));
  if (!advice.ahead.empty()) {
    fetcher_.Prefetch(*object, advice.ahead, {Priority::kReadAhead, advice.request_size});
  }
}

LargeFiles::Advice Prefetcher::Observe(const Entry& file, ByteRange range) {
  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  if (judges_staleness_) CountPasses(range.size());
  const bool small = file.size <= kSmallFile;
  const LargeFiles::Advice advice = small ? LargeFiles::Advice() : large_files_.OnRead(file, range, now);
  if (fetcher_.options().offline || NoteRead(file, now)) return advice;
  if (advice.scattered) StartFill({file}, file.id, true, now);
  if (const auto epoch = small || advice.newly_used ? epochs_.OnFileRead(file, now) : std::nullopt) {
    for (const Scope& scope : epoch->scopes) StartFill(scope, file.id, epoch->shuffled, now);
  }
  return advice;
}

// Returns whether a fill is seeing to the file. Once a fill has ended its reads are judged afresh, because
// the cache may have lost it, or a part of it may fit where the whole did not.
bool Prefetcher::NoteRead(const Entry& file, TimePoint now) {
  bool covered = false;
  for (const Guess& guess : guesses_) {
    if (!guess.fill->request().scope.Covers(file)) continue;
    guess.fill->NoteRead(now);
    const State state = guess.fill->state();
    covered = covered || state < State::kDone || (state == State::kDone && !IsWorthRepeating(guess, now));
  }
  return covered;
}

bool Prefetcher::IsWorthRepeating(const Guess& guess, TimePoint now) const {
  const FillProgress progress = guess.fill->progress();
  if (!progress.finished()) return false;
  if (progress.state == State::kDone)
    return fetcher_.waits() - progress.waits_at_finish >= EpochDetector::kFilesForEpoch;
  // Finding out that it does not fit takes a look at every file, which must not become a core's main job.
  const Duration cost =
      progress.state == State::kTooLarge ? progress.finished_at - guess.started_at : Duration();
  return now - progress.finished_at > std::max(kShortestRest, 50 * cost);
}

bool Prefetcher::FitsBesideScopesInUse(const Scope& scope, TimePoint now) const {
  uint64_t bytes = Footprint(scope.top);
  for (const Guess& guess : guesses_) {
    const Scope& other = guess.fill->request().scope;
    if (now - guess.fill->last_read() < kInUse && !scope.Covers(other) && !other.Covers(scope)) {
      bytes += Footprint(other.top);
    }
  }
  return scope.shallow || bytes <= fetcher_.Capacity();
}

// A shuffled epoch over something new means that the user has moved on, so its fill may displace the rest of
// the dataset. That is allowed once for each scope, and never to reads in order: a pass over many folders,
// each of which fits, would otherwise evict each just before it is needed again.
void Prefetcher::StartFill(const Scope& scope, EntryId start, bool shuffled, TimePoint now) {
  bool has_displaced = false;
  const auto same = std::ranges::find_if(guesses_, [&](const Guess& guess) {
    return scope.Covers(guess.fill->request().scope) && guess.fill->request().scope.Covers(scope);
  });
  if (same != guesses_.end()) {
    if (!IsWorthRepeating(*same, now)) return;
    has_displaced = same->has_displaced ||
                    (same->fill->request().stale_before > 0 && same->fill->state() != State::kTooLarge);
    guesses_.erase(same);
  }
  const bool may_displace = shuffled && !has_displaced && FitsBesideScopesInUse(scope, now);
  if (guesses_.size() == kMaxGuesses) {
    const auto idlest = std::ranges::min_element(guesses_, {}, [](const Guess& guess) {
      return std::pair(guess.fill->state() < State::kDone, guess.fill->last_read());
    });
    idlest->fill->Cancel();
    guesses_.erase(idlest);
  }
  guesses_.push_back({filler_.Add({scope, start, may_displace ? WallNow() : 0}), now, has_displaced});
}

// An epoch touches every byte that is in use, so what was not touched during a whole pass is not. Passes are
// not aligned with epochs, so bytes that this mount has used get two.
void Prefetcher::CountPasses(uint64_t bytes_read) {
  read_in_pass_ += bytes_read;
  if (read_in_pass_ < catalog_.root().size) return;
  read_in_pass_ = 0;
  fetcher_.SetStaleBefore(previous_pass_began_);
  previous_pass_began_ = std::exchange(pass_began_, WallNow());
}

std::shared_ptr<Fill> Prefetcher::Warm(const Entry& entry) {
  return filler_.Add({.scope = {entry}, .stale_before = WallNow(), .explicit_request = true});
}

std::vector<std::shared_ptr<const Fill>> Prefetcher::Fills() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Fill>> fills;
  for (const Guess& guess : guesses_) fills.push_back(guess.fill);
  return fills;
}

}  // namespace feedfs
