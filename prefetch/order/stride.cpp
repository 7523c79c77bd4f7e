#include "prefetch/order/stride.h"

#include <algorithm>

namespace feedfs {
namespace {

constexpr uint64_t kMostRepeats = 4;
constexpr uint64_t kMostWorkers = 256;
constexpr uint64_t kLongestStep = 1 << 16;
// Repeats let a stride fit more, so they take more evidence.
constexpr size_t kPlacesForRepeats = 8;

StrideFit Follow(const Stride& stride, std::span<const uint32_t> places) {
  StrideFit fit{stride, 0, 1};
  for (; fit.places < places.size() && stride.At(stride.After(fit.turn)) == places[fit.places];
       ++fit.places) {
    fit.turn = stride.After(fit.turn);
  }
  return fit;
}

// Takes the first place that `open` does not explain for the beginning of the second run.
std::optional<StrideFit> FitRuns(const StrideFit& open, std::span<const uint32_t> places) {
  Stride stride = open.stride;
  for (stride.run = open.turn + 1; stride.run <= open.stride.After(open.turn); ++stride.run) {
    for (uint64_t phase = 0; phase < stride.repeats; ++phase) {
      stride.period = places[open.places] * stride.repeats + phase - stride.first;
      const uint64_t batch = stride.run * stride.step;
      if (stride.period % batch != 0 || stride.period / batch > kMostWorkers) continue;
      if (const StrideFit fit = Follow(stride, places); fit.places == places.size()) return fit;
    }
  }
  return std::nullopt;
}

// `first_run` gets the most places that any one run explains.
std::optional<StrideFit> Fit(std::span<const uint32_t> places, size_t& first_run) {
  if (places.size() < kPlacesForStride) return std::nullopt;
  const uint64_t gap = places[1] - places[0];
  const uint64_t most_repeats = places.size() < kPlacesForRepeats ? 1 : kMostRepeats;
  for (uint64_t repeats = 1; repeats <= most_repeats && gap <= kLongestStep; ++repeats) {
    for (uint64_t step = (gap - 1) * repeats + 1; step < (gap + 1) * repeats; ++step) {
      for (uint64_t phase = 0; phase < repeats; ++phase) {
        const StrideFit open = Follow({repeats, places[0] * repeats + phase, step}, places);
        if (open.places == places.size()) return open;
        first_run = std::max(first_run, open.places);
        if (std::optional<StrideFit> fit = FitRuns(open, places)) return fit;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<StrideFit> FitStride(std::span<const uint32_t> places) {
  size_t first_run = 0;
  return Fit(places, first_run);
}

std::optional<StrideFit> FitStrideToEnd(std::span<const uint32_t> places) {
  while (places.size() >= kPlacesForStride) {
    size_t first_run = 1;
    if (std::optional<StrideFit> fit = Fit(places, first_run)) return fit;
    // Any two places make a run.
    places = places.subspan(first_run <= 2 ? 1 : first_run);
  }
  return std::nullopt;
}

}  // namespace feedfs
