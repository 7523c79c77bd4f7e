// The search for one job's order, in short steps, so that each has the latest reads to go by.
//
// There are many things to try, for each index that the dataset might have: the likely seeds, pairs of reads
// under a guess of the batch size, and all 2^32 seeds. Each has a rough chance and a known cost, and a step
// works on the one that promises most for its cost. So a large dataset's seed comes from a pair, and a small
// one's from a sweep.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <tuple>

#include "prefetch/order/indexes.h"
#include "prefetch/seed/evidence.h"
#include "prefetch/seed/seed_search.h"
#include "prefetch/seed/twister.h"

namespace feedfs {

// The indexes that were last asked for. Not thread-safe.
class IndexCache {
 public:
  IndexCache(const Catalog& catalog, uint64_t memory) : catalog_(catalog), memory_(memory) {}
  const Catalog& catalog() const { return catalog_; }
  // Empty if the catalog cannot be read, or memory is short.
  std::vector<Order::Ptr> Of(const IndexClues& clues);

 private:
  const Catalog& catalog_;
  const uint64_t memory_;
  std::list<std::pair<IndexClues, std::vector<Order::Ptr>>> kept_;  // The latest first.
};

// Not thread-safe.
class OrderSearch {
 public:
  // A reader's shuffled reads prove nothing before there are this many.
  static constexpr size_t kReadsForShuffle = 12;
  // The most tries for a job whose order is never found: about three minutes of one core with AVX-512.
  static constexpr double kBudget = 2.5 * 0x1p32;

  struct Outcome {
    Order::Ptr order;   // Null unless it was found.
    bool idle = false;  // Nothing is left to try with these reads, or no budget.
  };

  // Both must outlive it. Once `stop` is set, a step ends early.
  OrderSearch(IndexCache& indexes, const std::atomic<bool>& stop, double budget = kBudget)
      : indexes_(indexes), stop_(stop), full_budget_(budget), budget_(budget) {}

  Outcome Step(const Evidence& evidence);
  // The order that it found is being followed. Otherwise the next step goes on beyond it.
  void NoteSuccess();

 private:
  // Something to try, of which a step does a slice.
  struct Task {
    double merit = 0;  // Its chance for each try.
    std::function<std::optional<Shuffle>()> run;
    Order::Ptr index;
  };
  using Found = std::vector<Shuffle>;

  void NoteBeginning(const Evidence& evidence);
  Order::Ptr TryNextEpochs(const Evidence& evidence, const Trace& reader);
  void OfferLikelySeeds(const Order::Ptr& index, double chance, const Trace& reader, Task& best);
  void OfferPairs(const Order::Ptr& index, double chance, const Evidence& evidence,
                  std::span<const PairGuess> guesses, Task& best);
  void OfferSweeps(const Order::Ptr& index, double chance, const Trace& reader, Task& best);
  std::optional<Shuffle> TryChunks(
      const Order& index, std::span<const FileNumber> files, size_t chunks,
      const std::function<void(size_t chunk, std::span<uint32_t> seeds)>& make_seeds);
  // Runs `work` for each number below `count`, and gathers what it finds.
  Found InParallel(size_t count, const std::function<void(size_t, Found&)>& work) const;

  IndexCache& indexes_;
  const std::atomic<bool>& stop_;
  const Instructions instructions_ = AvailableInstructions().back();
  const double full_budget_;
  double budget_;
  TimePoint renewed_at_;

  // How far each task has come, for the epoch that began with `beginning_`.
  FileNumber beginning_ = 0;
  size_t round_ = 0;          // What rests on the latest reads is tried anew as there get to be many more.
  size_t next_round_at_ = 0;  // Reads.
  std::map<Order::Ptr, size_t> likely_tried_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>, uint32_t>
      rows_tried_;                                                 // By PairSearch's arguments.
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> seeds_swept_;  // By Beginning.
  struct Stream {
    Twister generator;
    size_t slices = 0;
  };
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Stream>
      streams_;  // By Beginning and the generator's seed.
};

}  // namespace feedfs
