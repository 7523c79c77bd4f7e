// The shuffles of PyTorch, NumPy and Python, bit for bit, and a quick test of whether one explains some
// reads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace feedfs {

// From here on, torch.randperm is another algorithm.
inline constexpr uint32_t kMostShuffled = 214'748'363;

struct Shuffle {
  enum class Kind {
    kTorch,           // torch.randperm
    kNumpyLegacy,     // numpy.random.RandomState, and numpy.random.seed
    kNumpyGenerator,  // numpy.random.default_rng
    kPython,          // random.shuffle
  };

  Kind kind = Kind::kTorch;
  uint32_t seed = 0;
  uint64_t skip = 0;  // The 32-bit draws that were taken from the generator before it.

  bool operator==(const Shuffle&) const = default;
  std::string Describe() const;
};

// Returns the number of draws that it took.
uint64_t Permute(const Shuffle& shuffle, std::span<uint32_t> items);

// Asks of one shuffle after another whether some items come out of it in a given order, wherever that is.
//
// Each of these shuffles settles one place a step, and nothing need be stored to follow a few items through
// it. A wrong one shows when the first of k items is settled out of turn, after about n / k steps. It passes
// by chance once in k! tries.
class Sieve {
 public:
  // `items` are different numbers below `size`.
  Sieve(uint32_t size, std::vector<uint32_t> items);
  bool Passes(const Shuffle& shuffle);
  // What a wrong shuffle usually takes.
  uint64_t steps() const { return size_ / (items_.size() + 1); }

 private:
  const uint32_t size_;
  const std::vector<uint32_t> items_;
  std::vector<uint32_t> places_;  // Where each item is now.
  std::vector<bool> occupied_;    // By place. All false between calls.
};

}  // namespace feedfs
