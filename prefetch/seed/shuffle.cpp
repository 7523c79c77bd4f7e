#include "prefetch/seed/shuffle.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "prefetch/seed/twister.h"

namespace feedfs {
namespace {

using Kind = Shuffle::Kind;
using Wide = unsigned __int128;

// A seed sequence that does what the reference's init_by_array does with a key of one word.
struct PythonSeed {
  using result_type = uint32_t;
  uint32_t key;

  void generate(uint32_t* state, uint32_t*) const {  // NOLINT(readability-identifier-naming)
    const auto folded = [&](uint32_t i) { return state[i - 1] ^ (state[i - 1] >> 30); };
    state[0] = 19'650'218;
    for (uint32_t i = 1; i < kTwisterWords; ++i) state[i] = kTwisterMultiplier * folded(i) + i;
    uint32_t i = 1;
    for (uint32_t step = 0; step < 2 * kTwisterWords - 1; ++step) {
      state[i] = step < kTwisterWords ? (state[i] ^ (folded(i) * 1'664'525)) + key
                                      : (state[i] ^ (folded(i) * 1'566'083'941)) - i;
      if (++i < kTwisterWords) continue;
      state[0] = state[kTwisterWords - 1];
      i = 1;
    }
    state[0] = 0x80000000;
  }
};

// PCG64 as NumPy's SeedSequence starts it, 32 bits at a time.
class Pcg {
 public:
  explicit Pcg(uint32_t seed) {
    const auto fold = [](uint32_t value) { return value ^ (value >> 16); };
    uint32_t constant = 0x43b0d7e5;
    const auto hash = [&](uint32_t value, uint32_t multiplier) {
      value ^= constant;
      constant *= multiplier;
      return fold(value * constant);
    };
    constexpr uint32_t kMixing = 0x931e8875;
    std::array<uint32_t, 4> pool = {seed};
    for (uint32_t& word : pool) word = hash(word, kMixing);
    for (const uint32_t& from : pool) {
      for (uint32_t& to : pool) {
        if (&to != &from) to = fold(0xca01f9dd * to - 0x4973f715 * hash(from, kMixing));
      }
    }
    constant = 0x8b51f9dd;
    std::array<Wide, 4> words{};
    for (size_t i = 0; i < 8; ++i) words[i / 2] |= Wide{hash(pool[i % 4], 0x58f38ded)} << (32 * (i % 2));
    increment_ = 2 * ((words[2] << 64) | words[3]) + 1;
    state_ = increment_ + ((words[0] << 64) | words[1]);
    Step();
  }

  uint32_t operator()() {
    has_half_ = !has_half_;
    if (!has_half_) return output_ >> 32;
    Step();
    output_ = std::rotr(static_cast<uint64_t>(state_ ^ (state_ >> 64)), static_cast<int>(state_ >> 122));
    return output_;
  }
  void discard(uint64_t draws) {  // NOLINT(readability-identifier-naming)
    while (draws-- > 0) (*this)();
  }

 private:
  void Step() { state_ = state_ * ((Wide{0x2360ed051fc65da4} << 64) | 0x4385df649fccf645) + increment_; }

  Wide state_;
  Wide increment_;
  uint64_t output_ = 0;
  bool has_half_ = false;
};

template <bool kTopBits, typename Generator, typename Swap>
uint64_t GoBackwards(Generator generator, uint64_t skip, uint32_t size, const Swap& swap) {
  generator.discard(skip);
  uint64_t draws = 0;
  for (uint32_t i = size; i-- > 1;) {
    const int unused_bits = std::countl_zero(kTopBits ? i + 1 : i);
    uint32_t j = 0;
    do {
      j = kTopBits ? generator() >> unused_bits : generator() & (UINT32_MAX >> unused_bits);
      ++draws;
    } while (j > i);
    if (!swap(i, j)) break;
  }
  return draws;
}

// `swap(i, j)` settles place i with what is at j, and returns whether to go on. Returns the number of draws.
template <typename Swap>
uint64_t ForEachSwap(const Shuffle& shuffle, uint32_t size, const Swap& swap) {
  if (shuffle.kind == Kind::kNumpyLegacy)
    return GoBackwards<false>(Twister(shuffle.seed), shuffle.skip, size, swap);
  if (shuffle.kind == Kind::kNumpyGenerator)
    return GoBackwards<false>(Pcg(shuffle.seed), shuffle.skip, size, swap);
  if (shuffle.kind == Kind::kPython) {
    PythonSeed seed{shuffle.seed};
    return GoBackwards<true>(Twister(seed), shuffle.skip, size, swap);
  }
  Twister generator(shuffle.seed);
  generator.discard(shuffle.skip);
  uint32_t i = 0;
  while (i + 1 < size && swap(i, i + generator() % (size - i))) ++i;
  return i;
}

}  // namespace

std::string Shuffle::Describe() const {
  constexpr std::array kNames = {"PyTorch", "NumPy's RandomState", "NumPy's default_rng", "Python"};
  return fmt::format("shuffled by {} with seed {}{}", kNames.at(static_cast<size_t>(kind)), seed,
                     skip == 0 ? "" : fmt::format(", {} draws in", skip));
}

uint64_t Permute(const Shuffle& shuffle, std::span<uint32_t> items) {
  return ForEachSwap(shuffle, items.size(), [&](uint32_t i, uint32_t j) {
    std::swap(items[i], items[j]);
    return true;
  });
}

Sieve::Sieve(uint32_t size, std::vector<uint32_t> items)
    : size_(size), items_(std::move(items)), occupied_(size) {}

bool Sieve::Passes(const Shuffle& shuffle) {
  // The item that must be settled next is the last.
  places_ = items_;
  if (shuffle.kind == Kind::kTorch) std::ranges::reverse(places_);
  for (const uint32_t place : places_) occupied_[place] = true;
  bool in_turn = true;
  ForEachSwap(shuffle, size_, [&](uint32_t i, uint32_t j) {
    if (!occupied_[i] && !occupied_[j]) return true;
    if (occupied_[j]) {
      in_turn = places_.back() == j;
      if (!in_turn) return false;
      places_.pop_back();
      occupied_[j] = false;
    }
    if (occupied_[i]) {
      *std::ranges::find(places_, i) = j;
      occupied_[i] = false;
      occupied_[j] = true;
    }
    return !places_.empty();
  });
  for (const uint32_t place : places_) occupied_[place] = false;
  return in_turn;
}

}  // namespace feedfs
