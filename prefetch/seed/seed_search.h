// Finds the seed of torch.randperm(n) from what came out of it.
//
// Step i swaps place i with place i + draw[i] % (n - i). An item that no step has come to is still where it
// began, so the item at place i tells draw[i] up to a multiple of n - i.
//
// With places 0 and 227: the twister's draws d and d + 227, untempered, differ by the twist of two
// neighbouring words of its seeded state. That state is a recurrence which can be run both ways. So each of
// the (2^32 / n)^2 pairs of candidates gives a whole state, and a test of draw d against it. With place 0
// alone, seeds have to be tried one by one. Either way a try is 397 multiplications in a row, done for many
// at once.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/cores.h"

namespace feedfs {

// Gets seeds that may be right, and the draws that were taken before the shuffle.
using SeedSink = std::function<void(uint32_t seed, uint32_t skip)>;

// Immutable.
class PairSearch {
 public:
  static constexpr uint32_t kSecondPlace = 227;

  // `second` is at least kSecondPlace, and `skip` is small.
  PairSearch(uint32_t size, uint32_t first, uint32_t second, uint32_t skip);
  static double Tries(uint32_t size) { return 0x1p64 / size / size; }

  uint32_t rows() const { return rows_; }
  uint64_t tries_per_row() const { return seconds_.size(); }
  void SearchRow(uint32_t row, Instructions instructions, const SeedSink& sink) const;

 private:
  const uint32_t size_;
  const uint32_t first_;
  const uint32_t skip_;
  const uint32_t rows_;            // One for each candidate for the first draw.
  std::vector<uint32_t> seconds_;  // What the candidates for the second give to the state word.
};

// A shuffle of `size` items that begins with `first`.
struct Beginning {
  uint32_t size;
  uint32_t first;
};

inline constexpr size_t kSeedsAtOnce = 128;
// A DataLoader takes this many draws from its own generator before it shuffles.
inline constexpr uint32_t kLoaderDraws = 2;
// Tries each seed with no draws skipped and with kLoaderDraws. Their number is a multiple of kSeedsAtOnce.
void TrySeeds(std::span<const uint32_t> seeds, Beginning beginning, Instructions instructions,
              const SeedSink& sink);

}  // namespace feedfs
