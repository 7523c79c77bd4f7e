// The seeds that people and libraries choose.
#pragma once

#include <span>
#include <vector>

#include "prefetch/seed/shuffle.h"

namespace feedfs {

inline constexpr uint64_t kChosenByHandBelow = 1 << 24;

std::span<const uint32_t> PopularSeeds();
bool IsUltralyticsSeed(uint32_t seed);

// The likeliest first, each once.
const std::vector<Shuffle>& LikelyShuffles();

}  // namespace feedfs
