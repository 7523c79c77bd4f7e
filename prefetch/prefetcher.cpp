#include "prefetch/prefetcher.h"

#include <algorithm>

namespace feedfs {
namespace {

using State = FillProgress::State;

constexpr size_t kMaxGuesses = 64;
constexpr Duration kInUse = std::chrono::seconds(10);
constexpr Duration kShortestRest = std::chrono::seconds(2);
constexpr WallTime kLongUnused = std::chrono::milliseconds(std::chrono::days(7)).count();

}  // namespace

Prefetcher::Prefetcher(const Catalog& catalog, Fetcher& fetcher, ClusterNode node)
    : catalog_(catalog),
      fetcher_(fetcher),
      reader_(fetcher),
      filler_(catalog, fetcher),
      node_(node),
      predicts_(!fetcher.config().offline && catalog.root().end <= UINT32_MAX),
      large_files_(fetcher.config().memory / 2),
      parquet_files_(fetcher.config().memory / 16),
      epochs_(catalog),
      predictor_(
          catalog, fetcher, served_,
          {.part_of_large = [this](const Entry& file,
                                   uint64_t most_bytes) { return PartOfLarge(file, most_bytes); },
           .is_being_filled = [this](FileNumber file) { return IsBeingFilled(file); },
           .speaks_for_dataset =
               [this] { return judges_staleness_ && fetcher_.stats().reads <= reads_ + reads_ / 100; }}) {}

uint64_t Prefetcher::Footprint(const Entry& entry) const {
  return CacheFootprint(catalog_.CachedSize(entry), entry.is_folder ? entry.files : 1);
}

bool Prefetcher::SnapshotFits() const { return Footprint(catalog_.root()) <= fetcher_.cache().Usage().capacity; }

bool Prefetcher::NeedsOpens() { return predicts_ && (node_.is_one_of_several() || !SnapshotFits()); }

void Prefetcher::NoteOpen(const Entry& file, int32_t thread) {
  sees_opens_ = true;
  if (predicts_)
    predictor_.Observe({ReadEvent::Kind::kOpen, thread, static_cast<FileNumber>(file.id), Clock::now()});
}

void Prefetcher::Announce(uint64_t token, std::vector<FileNumber> files) {
  if (predicts_) predictor_.Announce(token, std::move(files), std::nullopt);
}

LookaheadReply Prefetcher::TakeReport(uint64_t token, const LookaheadReport& report,
                                      std::span<const Entry> files) {
  return lookaheads_.Take(token, report, predicts_ ? files : std::span<const Entry>());
}

// Whether it lies in something that fits the cache, and has not been filled yet.
bool Prefetcher::IsWorthFilling(const Entry& file) const {
  const std::lock_guard lock(mutex_);
  for (const Guess& guess : guesses_) {
    if (!guess.fill->request().scope.Covers(file)) continue;
    if (guess.fill->state() == State::kRunning) return true;
    if (guess.fill->state() == State::kDone && !IsWorthRepeating(guess, Clock::now())) return false;
  }
  return SnapshotFits();
}

void Prefetcher::JudgeStaleness() {
  // If the whole snapshot fits, then a cache that is full of this dataset is full of its earlier versions.
  fetcher_.cache().retention().SetStaleBefore(SnapshotFits() ? pass_began_ : pass_began_ - kLongUnused);
  judges_staleness_ = true;
}

void Prefetcher::Read(const Entry& file, ByteRange range, int32_t thread, ReadCallback done) {
  const Result<Location> location = catalog_.Locate(file);
  if (!location.ok()) return done(location.status(), {});
  // Before the answer, which lets the reader go on: its next reads must not be observed ahead of this one.
  ParquetFiles::Advice columns;
  const LargeFiles::Advice advice = Observe(file, range, columns);
  ++reads_;
  served_.Add(file.id);
  if (predicts_) {
    const auto number = static_cast<FileNumber>(file.id);
    if (!sees_opens_ && (range.begin == 0 || (range.end == file.size && ParquetFiles::IsParquet(file))))
      predictor_.Observe({ReadEvent::Kind::kRead, thread, number, Clock::now()});
    done = predictor_.Timed(thread, number, std::move(done));
  }
  const ByteRange whole{0, file.size};
  const ByteRange pieces{RoundDown(range.begin, kTouchSize), RoundUp(range.end, kTouchSize)};
  reader_.Read(*location, range, file.size <= kSmallFile ? whole : whole.Intersect(pieces), std::move(done));
  if (!advice.ahead.empty()) {
    fetcher_.Prefetch(location->object, location->Holding(advice.ahead),
                      {Priority::kReadAhead, advice.request_size});
  }
  FollowColumns(*location, columns);
}

void Prefetcher::FollowColumns(const Location& file, const ParquetFiles::Advice& columns) {
  for (const ByteRange range : columns.ahead)
    fetcher_.Prefetch(file.object, file.Holding(range), {Priority::kReadAhead, kMiB});
  if (columns.tail.empty()) return;
  ++reads_;
  reader_.Read(file, columns.tail, columns.tail,
               [footer = columns.footer](const Status&, std::span<const std::string_view> parts) {
                 std::string tail;
                 for (const std::string_view part : parts) tail += part;
                 footer->Set(std::move(tail));
               });
}

ByteRange Prefetcher::PartOfLarge(const Entry& file, uint64_t most_bytes) const {
  const std::lock_guard lock(mutex_);
  if (large_files_.IsLikelyReadWhole(file)) return {0, std::min(file.size, RoundUp(most_bytes, kMiB))};
  if (ParquetFiles::IsParquet(file))
    return {RoundDown(file.size - ParquetFiles::kUsualFooter, kTouchSize), file.size};
  return {0, kTouchSize};
}

bool Prefetcher::IsReadInParts(const Entry& file) const {
  const std::lock_guard lock(mutex_);
  return !file.is_folder && file.size > kSmallFile && !large_files_.IsLikelyReadWhole(file);
}

bool Prefetcher::IsBeingFilled(EntryId file) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(guesses_, [&](const Guess& guess) {
    return guess.fill->request().scope.top.Contains(file) && guess.fill->state() < State::kDone;
  });
}

LargeFiles::Advice Prefetcher::Observe(const Entry& file, ByteRange range, ParquetFiles::Advice& columns) {
  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  if (judges_staleness_) CountPasses(range.size());
  const bool small = file.size <= kSmallFile;
  LargeFiles::Advice advice;
  if (auto by_columns =
          !small && ParquetFiles::IsParquet(file) ? parquet_files_.OnRead(file, range, now) : std::nullopt) {
    columns = *std::move(by_columns);
    advice.newly_used = columns.newly_used;
  } else if (!small) {
    advice = large_files_.OnRead(file, range, now);
  }
  if (!fills_ || NoteRead(file, now)) return advice;
  // Where files compete for the cache, a hasty fill would be downloaded again and again.
  const bool scattered = advice.scattered || (advice.suspected && SnapshotFits());
  if (scattered) StartFill({file}, file.id, true, now);
  if (node_.is_one_of_several() && predicts_ && !predictor_.has_lost_job()) return advice;
  if (const auto epoch =
          small || scattered || advice.newly_used ? epochs_.OnFileRead(file, now) : std::nullopt) {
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
  return scope.shallow || bytes <= fetcher_.cache().Usage().capacity;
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
                    (same->fill->request().displace_before > 0 && same->fill->state() != State::kTooLarge);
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
  fetcher_.cache().retention().SetStaleBefore(previous_pass_began_);
  previous_pass_began_ = std::exchange(pass_began_, WallNow());
}

std::shared_ptr<Fill> Prefetcher::Warm(const Entry& entry) {
  // Nodes that warm together begin far apart, and then find the rest in their shared cache.
  const EntryId start = entry.id + (entry.end - entry.id) * node_.index / node_.count;
  return filler_.Add({.scope = {entry}, .start = start, .displace_before = WallNow(), .explicit_request = true});
}

std::vector<std::shared_ptr<const Fill>> Prefetcher::Fills() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Fill>> fills;
  for (const Guess& guess : guesses_) fills.push_back(guess.fill);
  return fills;
}

}  // namespace feedfs
