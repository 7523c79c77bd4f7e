#include "prefetch/retention/cache_pinner.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/thread.h"
#include "prefetch/footprint.h"

namespace feedfs {
namespace {

constexpr size_t kMostWorkingSets = 256;
constexpr size_t kMostScorings = 8;
// A killed job cannot release its set, so sets expire. A paused job sends its set again.
constexpr Duration kSetOutlivesSilence = 15min;
constexpr Duration kScoresOutliveSilence = 1h;
// A change to a set comes in many messages.
constexpr Duration kGatherFor = 20ms;
constexpr Duration kLeastRestForScores = 250ms;

}  // namespace

void CachePinner::Stop() {
  Lock lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

void CachePinner::Wake(bool& flag) {
  if (!thread_.joinable() && !stopping_) {
    thread_ = StartThread("feedfs-pin", [this] {
      try {
        Run();
      } catch (const std::exception& error) {
        LogWarning(
            std::string(
                "the cache no longer follows scores and working sets; mount again with more memory: ") +
            error.what());
        const Lock lock(mutex_);
        stopping_ = true;
      }
    });
  }
  if (!std::exchange(flag, true)) changed_.notify_one();
}

void CachePinner::Score(std::string_view name, std::span<const FileNumber> files,
                        std::span<const float> scores) {
  const Lock lock(mutex_);
  if (scorings_.size() == kMostScorings && !scorings_.contains(name)) return;
  Scoring& scoring = scorings_[std::string(name)];
  scoring.scores.resize(catalog_.root().end, NAN);
  scoring.last_heard = Clock::now();
  for (size_t i = 0; i < files.size(); ++i)
    scoring.files += std::isnan(std::exchange(scoring.scores[files[i]], scores[i])) ? 1 : 0;
  Wake(scores_changed_);
}

void CachePinner::Hold(uint64_t token, std::span<const FileNumber> files) {
  const Lock lock(mutex_);
  WorkingSet& set = sets_[token];
  set.last_heard = Clock::now();
  for (const FileNumber file : files) {
    if (set.files.insert(file).second) set.added.push_back(file);
  }
  if (sets_.size() > kMostWorkingSets)
    sets_.erase(std::ranges::min_element(sets_, {}, [](const auto& item) { return item.second.last_heard; }));
  Wake(sets_changed_);
}

void CachePinner::Release(uint64_t token, std::span<const FileNumber> files) {
  const Lock lock(mutex_);
  const auto set = sets_.find(token);
  if (set == sets_.end()) return;
  for (const FileNumber file : files) set->second.files.erase(file);
  if (files.empty()) sets_.erase(set);
  Wake(sets_changed_);
}

bool CachePinner::IsFetching(uint64_t token) {
  const Lock lock(mutex_);
  const auto found = sets_.find(token);
  if (found == sets_.end() || stopping_) return false;
  WorkingSet& set = found->second;
  set.last_heard = Clock::now();
  std::erase_if(set.fills, [](const auto& fill) { return fill->progress().finished(); });
  for (const std::shared_ptr<Fill>& fill : set.fills) fill->NoteRead(set.last_heard);
  return !set.added.empty() || !set.fills.empty();
}

// A fifth stays unpinned, so that compacting a few segments makes room.
uint64_t CachePinner::Budget() const {
  return !fetcher_.config().offline && fetcher_.cache().MayCompact() ? fetcher_.cache().Share() / 5 * 4 : 0;
}

bool CachePinner::FitsShare() const {
  return Footprint(catalog_, catalog_.root()) <= fetcher_.cache().Share();
}

Result<std::vector<CachePinner::Presence>> CachePinner::Look(uint64_t token, std::span<const Entry> files) {
  std::unordered_set<FileNumber> unprotected;
  {
    const Lock lock(mutex_);
    if (const auto set = sets_.find(token); set != sets_.end() && !stopping_)
      unprotected.insert(set->second.added.begin(), set->second.added.end());
  }
  const bool fits = FitsShare();
  std::vector<Presence> found;
  for (const Entry& file : files) {
    Presence& presence = found.emplace_back(Presence{0, true});
    if (file.size == 0 || file.is_inline) continue;
    FEEDFS_ASSIGN(const Location at, catalog_.Locate(file));
    presence.footprint = fits ? 0 : CacheFootprint(at.object.Widen(at.Holding()).size(), 1);
    presence.cached = !unprotected.contains(file.id) && fetcher_.MissingBytes(at.object, at.Holding()) == 0;
  }
  return found;
}

// Returns whether there was any.
bool CachePinner::ForgetSilent() {
  const TimePoint now = Clock::now();
  const size_t before = sets_.size() + scorings_.size();
  std::erase_if(sets_, [&](const auto& item) { return now - item.second.last_heard > kSetOutlivesSilence; });
  std::erase_if(scorings_,
                [&](const auto& item) { return now - item.second.last_heard > kScoresOutliveSilence; });
  return sets_.size() + scorings_.size() < before;
}

std::vector<FileNumber> CachePinner::HeldFiles() const {
  std::vector<const WorkingSet*> sets;
  for (const auto& [token, set] : sets_) sets.push_back(&set);
  std::ranges::sort(sets, std::greater(), &WorkingSet::last_heard);
  std::vector<FileNumber> files;
  for (const WorkingSet* set : sets) files.insert(files.end(), set->files.begin(), set->files.end());
  return files;
}

void CachePinner::Run() {
  TimePoint scores_due;
  Lock lock(mutex_);
  while (true) {
    const bool changed = changed_.wait_for(
        lock, 1min, [&]() REQUIRES(mutex_) { return stopping_ || sets_changed_ || scores_changed_; });
    if (!ForgetSilent() && !changed) continue;
    changed_.wait_until(lock, scores_due, [&]() REQUIRES(mutex_) { return stopping_ || sets_changed_; });
    if (changed_.wait_for(lock, kGatherFor, [&]() REQUIRES(mutex_) { return stopping_; })) return;
    sets_changed_ = scores_changed_ = false;
    const TimePoint began = Clock::now();
    std::vector<FileNumber> held = HeldFiles();
    const auto widest = std::ranges::max_element(
        scorings_, {}, [](const auto& item) { return std::pair(item.second.files, item.second.last_heard); });
    const std::vector<float> scores = scorings_.empty() ? std::vector<float>() : widest->second.scores;
    std::map<uint64_t, std::vector<FileNumber>> added;
    for (const auto& [token, set] : sets_) added[token] = set.added;
    lock.unlock();
    // First, or the cache would refuse what the fills bring.
    Pin(std::move(held), scores);
    fetcher_.AwaitCurrentSave();
    scores_due = Clock::now() + std::max(kLeastRestForScores, 20 * (Clock::now() - began));
    lock.lock();
    for (auto& [token, files] : added) {
      const auto set = sets_.find(token);
      if (set == sets_.end() || files.empty()) continue;
      std::vector<FileNumber>& waiting = set->second.added;
      waiting.erase(waiting.begin(),
                    waiting.begin() + static_cast<ptrdiff_t>(std::min(files.size(), waiting.size())));
      set->second.fills.push_back(filler_.Add({.files = std::move(files)}));
    }
  }
}

void CachePinner::Pin(std::vector<FileNumber> held, const std::vector<float>& scores) const {
  std::vector<FileNumber> files = std::move(held);
  const size_t held_count = files.size();
  for (FileNumber file = 0; file < scores.size(); ++file) {
    if (!std::isnan(scores[file])) files.push_back(file);
  }
  const bool fits = FitsShare();
  if (files.empty() || (fits && !fetcher_.cache().IsNearlyFull()))
    return fetcher_.cache().retention().Pin(this, nullptr);
  std::ranges::stable_sort(std::span(files).subspan(held_count), std::greater(),
                           [&](FileNumber file) { return scores[file]; });
  const uint64_t budget = fits ? UINT64_MAX / 2 : Budget();
  uint64_t bytes = 0;
  std::unordered_set<uint64_t> taken;  // Members of a compressed stream share their spans.
  std::vector<PinnedRanges::Part> parts;
  // Samplers keep to the budget themselves, but it may have shrunk a little since they asked.
  for (size_t i = 0; i < files.size() && bytes < (i < held_count ? budget + budget / 16 : budget); ++i) {
    const Result<Entry> file = catalog_.Get(files[i]);
    const Result<Location> at = file.ok() ? catalog_.Locate(*file) : file.status();
    if (!at.ok() || file->size == 0 || file->is_inline) continue;
    const PinnedRanges::Part part{fetcher_.Identify(at->object), at->object.Widen(at->Holding())};
    if (!taken.insert(part.object.low + part.range.begin * 0x9e3779b97f4a7c15 + part.range.end).second)
      continue;
    parts.push_back(part);
    bytes += CacheFootprint(parts.back().range.size(), 1);
  }
  fetcher_.cache().retention().Pin(this, std::make_shared<const PinnedRanges>(std::move(parts)));
}

}  // namespace feedfs
