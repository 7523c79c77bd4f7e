#include "prefetch/seed/order_search.h"

#include <algorithm>
#include <numeric>

#include "base/cores.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "prefetch/fill/epoch_detector.h"
#include "prefetch/order/stride.h"
#include "prefetch/readahead/large_files.h"
#include "prefetch/seed/likely_seeds.h"

namespace feedfs {
namespace {

// A try is what one seed or one pair takes. A slice has this many for each core.
constexpr double kTriesPerSlice = 2e6;
constexpr double kTriesPerSieveStep = 0.25;
constexpr double kTriesPerSeeding = 150;
constexpr size_t kSeedsPerChunk = 1 << 14;
constexpr uint64_t kAllSeeds = uint64_t{1} << 32;
// Each epoch renews this share of the budget, which is enough for what is cheap, unless it comes sooner than
// this.
constexpr double kRenewed = 1.0 / 32;
constexpr double kSecondsToRenew = 120;
// With fewer files, an epoch ends before the sweep does.
constexpr uint32_t kFewestToSweep = 1000;
constexpr size_t kMostSieved = 32;

Result<IndexClues> CluesOf(const Catalog& catalog, const Evidence& evidence) {
  constexpr size_t kLookedAt = 256;
  constexpr size_t kMaybeStray = 4;
  IndexClues clues;
  EntryId lowest = evidence.outrun ? evidence.outrun->scope().id : UINT64_MAX;
  EntryId highest = 0;
  for (const Trace& worker : evidence.workers) {
    const size_t from =
        evidence.workers.size() == 1 && worker.files.size() >= 3 * kMaybeStray ? kMaybeStray : 0;
    for (size_t i = from; i < std::min(worker.files.size(), kLookedAt); ++i) {
      FEEDFS_ASSIGN(const Entry file, catalog.Get(worker.files[i]));
      clues.extensions.insert(ToLower(ExtensionOf(file.name)));
      lowest = std::min(lowest, file.id);
      highest = std::max(highest, file.id);
    }
  }
  FEEDFS_ASSIGN(Entry scope, catalog.Get(lowest));
  while (!scope.is_folder || !scope.Contains(highest)) {
    FEEDFS_ASSIGN(scope, catalog.Get(scope.parent));
  }
  clues.scope = scope.id;
  FEEDFS_ASSIGN(const Entry sample, catalog.Get(evidence.workers.front().latest.back()));
  FEEDFS_ASSIGN(const std::string path, catalog.PathOf(sample));
  for (const SidecarRule& rule : evidence.sidecars) {
    if (!rule.to.Matches(path)) clues.sidecars.push_back(rule.to);
  }
  return clues;
}

// The places in `order` of the last of `files`, back to one that it lacks or that comes again.
std::vector<uint32_t> LatestPlaces(const Order& order, std::span<const FileNumber> files) {
  std::vector<uint32_t> places;
  for (size_t i = files.size(); i-- > 0 && places.size() < kMostSieved;) {
    const std::optional<uint32_t> place = order.PlaceOf(files[i]);
    if (!place || IsIn(*place, places)) break;
    places.push_back(*place);
  }
  std::ranges::reverse(places);
  return places;
}

bool IsFollowing(const Order& order, const Trace& reader, size_t fewest) {
  const std::vector<uint32_t> places = LatestPlaces(order, reader.latest);
  if (places.size() < fewest) return false;
  const auto last = std::span(places).last(fewest);
  return std::ranges::is_sorted(last) && FitStrideToEnd(last);
}

// A few small files in order may be someone browsing.
size_t ReadsForPlainOrder(const Catalog& catalog, const Evidence& evidence) {
  const Result<Entry> file = catalog.Get(evidence.workers.front().latest.back());
  if (file.ok() && file->size > kSmallFile) return kPlacesForStride;
  size_t reads = 0;
  for (const Trace& worker : evidence.workers) reads += worker.files.size();
  return reads >= EpochDetector::kFilesForEpoch || evidence.outrun ? OrderSearch::kReadsForShuffle : SIZE_MAX;
}

// The first of `candidates` that begins with the first few of `files`.
std::optional<Shuffle> Confirm(const Order& index, std::span<const FileNumber> files,
                               const std::vector<Shuffle>& candidates) {
  const std::vector<uint32_t> places =
      LatestPlaces(index, files.first(std::min(files.size(), OrderSearch::kReadsForShuffle)));
  if (candidates.empty() || places.size() < OrderSearch::kReadsForShuffle) return std::nullopt;
  Sieve sieve(index.size(), places);
  const auto found =
      std::ranges::find_if(candidates, [&](const Shuffle& shuffle) { return sieve.Passes(shuffle); });
  return found == candidates.end() ? std::nullopt : std::optional(*found);
}

// Much cheaper than a Sieve. A reader's second file is at the place 1, or as far on as there are ranks or
// workers.
bool ComesSoon(const Shuffle& shuffle, uint32_t size, uint32_t item) {
  constexpr uint32_t kSoon = 256;
  Twister generator(shuffle.seed);
  generator.discard(shuffle.skip + 1);
  for (uint32_t i = 1; i <= kSoon; ++i) {
    if (i + generator() % (size - i) == item) return true;
  }
  return item <= kSoon;
}

double TriesInSlice() { return kTriesPerSlice * static_cast<double>(UsableCores(Urgency::kIdle)); }

}  // namespace

std::vector<Order::Ptr> IndexCache::Of(const IndexClues& clues) {
  constexpr size_t kKept = 3;
  if (const auto found = std::ranges::find(kept_, clues, &decltype(kept_)::value_type::first);
      found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
  } else {
    if (2 * catalog_.root().files * kOrderBytesPerFile > memory_) kept_.clear();
    Result<std::vector<Order::Ptr>> made = MakeIndexes(catalog_, clues, memory_);
    if (made.status().code() == Code::kNoSpace) LogWarning(made.status().message());
    kept_.emplace_front(clues, made.ok() ? *std::move(made) : std::vector<Order::Ptr>());
    if (kept_.size() > kKept) kept_.pop_back();
  }
  return kept_.front().second;
}

OrderSearch::Outcome OrderSearch::Step(const Evidence& evidence) {
  if (stop_) return {.idle = true};
  NoteBeginning(evidence);
  std::vector<const Trace*> readers;
  for (const Trace& worker : evidence.workers) {
    if (worker.files.size() >= kReadsForShuffle) readers.push_back(&worker);
  }

  if (!readers.empty() && readers.front()->files.size() >= next_round_at_) {
    next_round_at_ = 6 * readers.front()->files.size();
    likely_tried_.clear();
    if (Order::Ptr order = TryNextEpochs(evidence, *readers[++round_ % readers.size()]))
      return {std::move(order)};
  }

  const Result<IndexClues> clues = CluesOf(indexes_.catalog(), evidence);
  const std::vector<Order::Ptr> indexes = clues.ok() ? indexes_.Of(*clues) : std::vector<Order::Ptr>();
  const size_t fewest = ReadsForPlainOrder(indexes_.catalog(), evidence);
  for (const Order::Ptr& index : indexes) {
    const auto follows = [&](const Trace& worker) {
      return IsFollowing(*index, worker, std::min(fewest, kReadsForShuffle));
    };
    if (std::ranges::any_of(evidence.workers, follows))
      return fewest == SIZE_MAX ? Outcome{.idle = true} : Outcome{index};
    if (EndOfStretch(*index, evidence.latest)) return Outcome{index};
  }
  if (readers.empty() || budget_ <= 0 || !evidence.waiting) return {.idle = true};

  Task best;
  const std::vector<PairGuess> guesses = GuessPairs(evidence.workers);
  for (size_t i = 0; i < indexes.size() && indexes[i]->size() <= kMostShuffled; ++i) {
    const double chance = 1 / static_cast<double>(i + 1);
    OfferLikelySeeds(indexes[i], chance, *readers[round_ % readers.size()], best);
    if (indexes[i]->size() < kFewestToSweep) continue;
    OfferPairs(indexes[i], chance, evidence, guesses, best);
    OfferSweeps(indexes[i], chance, evidence.workers.front(), best);
  }
  if (!best.run) return {.idle = true};
  const std::optional<Shuffle> shuffle = best.run();
  return shuffle ? Outcome{Order::Shuffled(best.index, *shuffle)} : Outcome();
}

void OrderSearch::NoteSuccess() {
  budget_ = full_budget_;
  beginning_ = kRootEntry;
}

void OrderSearch::NoteBeginning(const Evidence& evidence) {
  if (std::exchange(beginning_, evidence.workers.front().files.front()) ==
      evidence.workers.front().files.front())
    return;
  const double earned =
      std::min(1.0, Seconds(evidence.time - std::exchange(renewed_at_, evidence.time)) / kSecondsToRenew);
  budget_ = std::min(full_budget_, std::max(budget_, 0.0) + earned * kRenewed * full_budget_);
  next_round_at_ = 0;
  rows_tried_.clear();
  seeds_swept_.clear();
  streams_.clear();
}

Order::Ptr OrderSearch::TryNextEpochs(const Evidence& evidence, const Trace& reader) {
  for (const Order::Ptr& earlier : evidence.earlier) {
    if (LatestPlaces(*earlier, reader.latest).size() < kReadsForShuffle) continue;
    for (const Order::NextEpochRule next_epoch : earlier->NextEpochRules()) {
      if (stop_) break;
      if (Order::Ptr next = Order::After(earlier, next_epoch); IsFollowing(*next, reader, kReadsForShuffle))
        return next;
    }
  }
  return nullptr;
}

OrderSearch::Found OrderSearch::InParallel(size_t count,
                                           const std::function<void(size_t, Found&)>& work) const {
  std::vector<Found> each(count);
  RunOnCores(
      count,
      [&](size_t number) {
        if (!stop_) work(number, each[number]);
      },
      Urgency::kIdle);
  Found all;
  for (const Found& some : each) all.insert(all.end(), some.begin(), some.end());
  return all;
}

void OrderSearch::OfferLikelySeeds(const Order::Ptr& index, double chance, const Trace& reader, Task& best) {
  const std::vector<uint32_t> places = LatestPlaces(*index, reader.latest);
  size_t& tried = likely_tried_[index];
  if (places.size() < kReadsForShuffle || tried == LikelyShuffles().size()) return;
  const Sieve sieve(index->size(), places);
  const double cost = kTriesPerSeeding + kTriesPerSieveStep * static_cast<double>(sieve.steps());
  const double merit = 0.06 * chance / static_cast<double>(tried + 4) / cost;
  if (merit <= best.merit) return;
  best = {merit,
          [this, &tried, sieve, cost]() -> std::optional<Shuffle> {
            constexpr size_t kAtOnce = 4;
            const size_t count = std::min({LikelyShuffles().size() - tried, 16 + 2 * tried,
                                           1 + static_cast<size_t>(TriesInSlice() / cost)});
            const auto candidates =
                std::span(LikelyShuffles()).subspan(std::exchange(tried, tried + count), count);
            budget_ -= cost * static_cast<double>(count);
            const Found passed =
                InParallel((count + kAtOnce - 1) / kAtOnce, [&](size_t number, Found& found) {
                  Sieve own = sieve;
                  for (size_t i = number * kAtOnce; i < std::min(count, (number + 1) * kAtOnce); ++i) {
                    if (!stop_ && own.Passes(candidates[i])) found.push_back(candidates[i]);
                  }
                });
            return passed.empty() ? std::nullopt : std::optional(passed.front());
          },
          index};
}

void OrderSearch::OfferPairs(const Order::Ptr& index, double chance, const Evidence& evidence,
                             std::span<const PairGuess> guesses, Task& best) {
  for (const PairGuess& guess : guesses) {
    const std::optional<uint32_t> first = index->PlaceOf(guess.first);
    const std::optional<uint32_t> second = index->PlaceOf(guess.second);
    if (!first || !second || *second < PairSearch::kSecondPlace) continue;
    for (const uint32_t skip : {0U, kLoaderDraws}) {
      const double merit =
          chance * guess.chance * (skip == 0 ? 0.5 : 0.03) / PairSearch::Tries(index->size());
      if (merit <= best.merit) continue;
      uint32_t& tried = rows_tried_[{index->size(), *first, *second, skip}];
      if (tried == UINT32_MAX) continue;
      best = {merit,
              [this, &tried, &evidence, index, first, second, skip] {
                const PairSearch search(index->size(), *first, *second, skip);
                const auto width = static_cast<double>(search.tries_per_row());
                const uint32_t from = tried;
                const uint32_t count =
                    std::min(search.rows() - from, 1 + static_cast<uint32_t>(TriesInSlice() / width));
                tried = from + count == search.rows() ? UINT32_MAX : from + count;
                budget_ -= width * count;
                const Found candidates = InParallel(count, [&](size_t row, Found& found) {
                  search.SearchRow(from + row, instructions_, [&](uint32_t seed, uint32_t) {
                    found.push_back({.seed = seed, .skip = skip});
                  });
                });
                std::optional<Shuffle> shuffle;
                for (const Trace& worker : evidence.workers) {
                  if (!shuffle) shuffle = Confirm(*index, worker.latest, candidates);
                }
                return shuffle;
              },
              index};
    }
  }
}

void OrderSearch::OfferSweeps(const Order::Ptr& index, double chance, const Trace& reader, Task& best) {
  constexpr size_t kStreams = 6;
  constexpr size_t kChunksPerSlice = 64;
  constexpr size_t kSlicesPerStream = 64;
  for (const auto& [start, start_chance] : GuessStarts(reader)) {
    const auto files = std::span(reader.files).subspan(start);
    if (files.size() < kReadsForShuffle || !index->PlaceOf(files[0]) || !index->PlaceOf(files[1])) continue;
    const uint32_t first = *index->PlaceOf(files[0]);
    uint64_t& swept = seeds_swept_[{index->size(), first}];
    const double merit =
        chance * start_chance * (swept < kChosenByHandBelow ? 0.02 / kChosenByHandBelow : 0.5 / kAllSeeds);
    if (swept < kAllSeeds && merit > best.merit) {
      best = {merit,
              [this, &swept, index, files] {
                const uint64_t from = swept;
                const size_t chunks =
                    std::min<uint64_t>(static_cast<uint64_t>(TriesInSlice()), kAllSeeds - from) /
                    kSeedsPerChunk;
                swept += chunks * kSeedsPerChunk;
                return TryChunks(*index, files, chunks, [&](size_t chunk, std::span<uint32_t> seeds) {
                  std::iota(seeds.begin(), seeds.end(), static_cast<uint32_t>(from + chunk * kSeedsPerChunk));
                });
              },
              index};
    }
    // RandomSampler's seed is a draw of the global generator, whose own seed is often a popular one. Setting
    // up a model takes a draw for each weight.
    for (size_t rank = 0; rank < kStreams && start == 0; ++rank) {
      const uint32_t seed = PopularSeeds()[rank];
      Stream& stream =
          streams_.try_emplace({index->size(), first, seed}, Stream{Twister(seed)}).first->second;
      const double worth =
          0.02 * chance /
          static_cast<double>((rank + 1) * (stream.slices + 1) * kChunksPerSlice * kSeedsPerChunk);
      if (stream.slices == kSlicesPerStream || worth <= best.merit) continue;
      best = {worth,
              [this, &stream, index, files] {
                ++stream.slices;
                std::vector<uint32_t> draws(kChunksPerSlice * kSeedsPerChunk);
                std::ranges::generate(draws, std::ref(stream.generator));
                return TryChunks(*index, files, kChunksPerSlice,
                                 [&](size_t chunk, std::span<uint32_t> seeds) {
                                   std::copy_n(&draws[chunk * kSeedsPerChunk], kSeedsPerChunk, seeds.begin());
                                 });
              },
              index};
    }
  }
}

// Looks for a seed whose shuffle begins with `files`.
std::optional<Shuffle> OrderSearch::TryChunks(
    const Order& index, std::span<const FileNumber> files, size_t chunks,
    const std::function<void(size_t, std::span<uint32_t>)>& make_seeds) {
  budget_ -= static_cast<double>(chunks * kSeedsPerChunk);
  const Beginning beginning{index.size(), *index.PlaceOf(files[0])};
  const uint32_t second = *index.PlaceOf(files[1]);
  return Confirm(index, files, InParallel(chunks, [&](size_t chunk, Found& found) {
                   std::vector<uint32_t> seeds(kSeedsPerChunk);
                   make_seeds(chunk, seeds);
                   TrySeeds(seeds, beginning, instructions_, [&](uint32_t seed, uint32_t skip) {
                     if (const Shuffle shuffle{.seed = seed, .skip = skip};
                         ComesSoon(shuffle, index.size(), second))
                       found.push_back(shuffle);
                   });
                 }));
}

}  // namespace feedfs
