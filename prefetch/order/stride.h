// The places of an order that one reader takes.
//
// Rank r of R takes every Rth place, and worker w of W takes every Wth batch of those. So a reader goes in
// runs of even steps, and its runs begin a fixed period apart. A sampler for repeated augmentation first
// lists each place several times over.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace feedfs {

struct Stride {
  uint64_t repeats = 1;
  // These count repeats as places of their own.
  uint64_t first = 0;
  uint64_t step = 1;
  uint64_t run = 0;  // 0 until a run has been seen to end.
  uint64_t period = 0;

  // The place of its read number `turn`.
  uint64_t At(uint64_t turn) const {
    return (first + (run == 0 ? turn * step : turn / run * period + turn % run * step)) / repeats;
  }
  // The next turn with another place. To the mount, reading one file again is no event.
  uint64_t After(uint64_t turn) const {
    const uint64_t place = At(turn);
    while (At(++turn) == place) {
    }
    return turn;
  }
};

struct StrideFit {
  Stride stride;
  uint64_t turn = 0;  // Of the last place.
  size_t places = 0;  // How many it explains.
};

// Fewer can fit by chance.
inline constexpr size_t kPlacesForStride = 4;

// The simplest stride that takes just `places`, which ascend.
std::optional<StrideFit> FitStride(std::span<const uint32_t> places);
// The same for the last of them, since the first may be no part of it, or only the end of a run.
std::optional<StrideFit> FitStrideToEnd(std::span<const uint32_t> places);

}  // namespace feedfs
