#include "prefetch/seed/seed_search.h"

#include <array>
#include <cstring>

#include "prefetch/seed/twister.h"

namespace feedfs {
namespace {

constexpr uint32_t kTopBit = 0x80000000;
constexpr uint32_t kInverseMultiplier = 2'520'285'293;
static_assert(kTwisterMultiplier * kInverseMultiplier == 1);
// Vectors in flight, which hide the multiplier's latency.
constexpr size_t kChains = 8;

using Words4 = uint32_t __attribute__((vector_size(16)));
using Words8 = uint32_t __attribute__((vector_size(32)));
using Words16 = uint32_t __attribute__((vector_size(64)));

uint32_t Untemper(uint32_t draw) {
  draw ^= draw >> 18;
  draw ^= (draw << 15) & kTemperC;
  uint32_t word = draw;
  for (int i = 0; i < 4; ++i) word = draw ^ ((word << 7) & kTemperB);
  return word ^ (word >> 11) ^ (word >> 22);
}

// The top bit of one word and the rest of the next, from their twist.
uint32_t Untwist(uint32_t twist) {
  return (twist & kTopBit) != 0 ? ((twist ^ kTwisterMatrix) << 1) | 1 : twist << 1;
}

// These change their vectors in place, since passing one by value depends on the instruction set.

// From word `from` of the seeded state to word `to`.
template <typename Words, size_t kCount>
[[gnu::always_inline]] inline void Walk(std::array<Words, kCount>& words, uint32_t from, uint32_t to) {
  for (uint32_t i = from + 1; i <= to; ++i) {
#pragma GCC unroll 8
    for (Words& word : words) word = (word ^ (word >> 30)) * kTwisterMultiplier + i;
  }
  for (uint32_t i = from; i > to; --i) {
#pragma GCC unroll 8
    for (Words& word : words) {
      word = (word - i) * kInverseMultiplier;
      word ^= word >> 30;
    }
  }
}

// Turns word i + 397 into the untempered draw i, given word i.
template <typename Words>
[[gnu::always_inline]] inline void Twist(Words& far, const Words& near, uint32_t i) {
  const Words next = (near ^ (near >> 30)) * kTwisterMultiplier + (i + 1);
  far ^= (((near & kTopBit) | (next & ~kTopBit)) >> 1) ^ (-(next & 1) & kTwisterMatrix);
}

template <typename Words>
[[gnu::always_inline]] inline void SearchPairs(uint32_t draw, std::span<const uint32_t> seconds,
                                               uint32_t skip, const SeedSink& sink) {
  constexpr size_t kLanes = sizeof(Words) / sizeof(uint32_t);
  const uint32_t middle = skip + PairSearch::kSecondPlace + 1;
  for (size_t at = 0; at < seconds.size(); at += kLanes * kChains) {
    std::array<Words, kChains> near;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::memcpy(near.data(), &seconds[at], sizeof near);
    for (Words& word : near) {
      word ^= Untwist(draw);
      // Its top bit is the previous word's, and just one choice of its own gives that.
      word ^= (word ^ ((word - middle) * kInverseMultiplier)) & kTopBit;
    }
    std::array<Words, kChains> far = near;
    Walk(near, middle, skip);
    Walk(far, middle, skip + kTwisterShift);
    for (size_t chain = 0; chain < kChains; ++chain) {
      Twist(far[chain], near[chain], skip);
      for (size_t lane = 0; lane < kLanes; ++lane) {
        if (far[chain][lane] != draw) continue;
        std::array<uint32_t, 1> seed = {near[chain][lane]};
        Walk(seed, skip, 0);
        sink(seed[0], skip);
      }
    }
  }
}

template <typename Words>
[[gnu::always_inline]] inline void SearchSeeds(std::span<const uint32_t> seeds, Beginning beginning,
                                               const SeedSink& sink) {
  constexpr size_t kLanes = sizeof(Words) / sizeof(uint32_t);
  // Lemire's test of divisibility.
  const uint64_t reciprocal = UINT64_MAX / beginning.size + 1;
  for (size_t at = 0; at < seeds.size(); at += kLanes * kChains) {
    std::array<Words, kChains> near;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::memcpy(near.data(), &seeds[at], sizeof near);
    std::array<Words, kChains> far = near;
    Walk(far, 0, kTwisterShift);
    for (const uint32_t skip : {0U, kLoaderDraws}) {
      Walk(near, 0, skip);
      Walk(far, kTwisterShift, kTwisterShift + skip);
      for (size_t chain = 0; chain < kChains; ++chain) {
        Words draws = far[chain];
        Twist(draws, near[chain], skip);
        draws ^= draws >> 11;
        draws ^= (draws << 7) & kTemperB;
        draws ^= (draws << 15) & kTemperC;
        draws = (draws ^ (draws >> 18)) - beginning.first;
        for (size_t lane = 0; lane < kLanes; ++lane) {
          if (draws[lane] * reciprocal < reciprocal) sink(seeds[at + chain * kLanes + lane], skip);
        }
      }
    }
  }
}

FEEDFS_TARGET("avx512f")
void SearchPairsWithAvx512(uint32_t draw, std::span<const uint32_t> seconds, uint32_t skip,
                           const SeedSink& sink) {
  SearchPairs<Words16>(draw, seconds, skip, sink);
}
FEEDFS_TARGET("avx2")
void SearchPairsWithAvx2(uint32_t draw, std::span<const uint32_t> seconds, uint32_t skip,
                         const SeedSink& sink) {
  SearchPairs<Words8>(draw, seconds, skip, sink);
}
FEEDFS_TARGET("avx512f")
void SearchSeedsWithAvx512(std::span<const uint32_t> seeds, Beginning beginning, const SeedSink& sink) {
  SearchSeeds<Words16>(seeds, beginning, sink);
}
FEEDFS_TARGET("avx2")
void SearchSeedsWithAvx2(std::span<const uint32_t> seeds, Beginning beginning, const SeedSink& sink) {
  SearchSeeds<Words8>(seeds, beginning, sink);
}

}  // namespace

PairSearch::PairSearch(uint32_t size, uint32_t first, uint32_t second, uint32_t skip)
    : size_(size), first_(first), skip_(skip), rows_((UINT32_MAX - first) / size + 1) {
  for (uint64_t draw = second - kSecondPlace; draw <= UINT32_MAX; draw += size - kSecondPlace)
    seconds_.push_back(Untwist(Untemper(draw)));
  while (seconds_.size() % kSeedsAtOnce != 0) seconds_.push_back(0);
}

void PairSearch::SearchRow(uint32_t row, Instructions instructions, const SeedSink& sink) const {
  const uint32_t draw = Untemper(first_ + row * size_);
  if (instructions == Instructions::kAvx512) return SearchPairsWithAvx512(draw, seconds_, skip_, sink);
  if (instructions == Instructions::kAvx2) return SearchPairsWithAvx2(draw, seconds_, skip_, sink);
  SearchPairs<Words4>(draw, seconds_, skip_, sink);
}

void TrySeeds(std::span<const uint32_t> seeds, Beginning beginning, Instructions instructions,
              const SeedSink& sink) {
  if (instructions == Instructions::kAvx512) return SearchSeedsWithAvx512(seeds, beginning, sink);
  if (instructions == Instructions::kAvx2) return SearchSeedsWithAvx2(seeds, beginning, sink);
  SearchSeeds<Words4>(seeds, beginning, sink);
}

}  // namespace feedfs
