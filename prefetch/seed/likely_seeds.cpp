#include "prefetch/seed/likely_seeds.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "prefetch/seed/seed_search.h"

namespace feedfs {
namespace {

using Kind = Shuffle::Kind;

constexpr std::array<uint32_t, 22> kPopular = {0,   42,   1,    1234,   123,    1337, 3407, 12345,
                                               7,   2025, 2024, 2026,   2023,   2022, 666,  777,
                                               999, 1000, 1024, 123456, 114514, 31415};
// The low half of 6148914691236517205, to which the rank (-1 for none) and the user's seed are added.
constexpr uint32_t kUltralytics = 0x55555555 - 1;
constexpr uint32_t kSmallSeeds = 4096;
constexpr uint32_t kEpochs = 300;
constexpr uint32_t kMostSkipped = 8;

std::vector<Shuffle> Rank() {
  std::map<std::tuple<Kind, uint32_t, uint64_t>, double> weights;
  const auto add_seed = [&](uint32_t seed, double weight, bool as_given) {
    weights[{Kind::kTorch, seed, 0}] += weight;
    for (const Kind kind : {Kind::kNumpyLegacy, Kind::kNumpyGenerator, Kind::kPython})
      weights[{kind, seed, 0}] += weight / 20;
    weights[{Kind::kTorch, seed, kLoaderDraws}] += weight / (as_given ? 3 : 50);
    for (uint32_t skip = 1; as_given && skip <= kMostSkipped; ++skip)
      weights[{Kind::kTorch, seed, skip}] += weight / 100;
  };
  for (uint32_t rank = 0; rank < kPopular.size(); ++rank) {
    const double weight = 1.0 / (rank + 1) / (rank + 1);
    // A job may be resumed at any epoch, which is added to its seed.
    for (uint32_t epoch = 0; epoch < kEpochs; ++epoch)
      add_seed(kPopular[rank] + epoch, weight / (1 + epoch), epoch == 0);
    for (uint32_t process = 0; process <= 8; ++process) {
      for (uint32_t skip = 0; skip <= kMostSkipped; ++skip) {
        weights[{Kind::kTorch, kUltralytics + kPopular[rank] + process, skip}] +=
            weight / (1 + process) / (skip == kLoaderDraws ? 3 : 300);
      }
    }
  }
  for (uint32_t seed = 0; seed < kSmallSeeds; ++seed) add_seed(seed, 0.02 / (10 + seed), false);

  std::vector<std::pair<double, Shuffle>> ranked;
  ranked.reserve(weights.size());
  for (const auto& [key, weight] : weights)
    ranked.emplace_back(-weight, Shuffle{std::get<0>(key), std::get<1>(key), std::get<2>(key)});
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Shuffle>::first);
  std::vector<Shuffle> shuffles(ranked.size());
  std::ranges::transform(ranked, shuffles.begin(), &std::pair<double, Shuffle>::second);
  return shuffles;
}

}  // namespace

std::span<const uint32_t> PopularSeeds() { return kPopular; }

bool IsUltralyticsSeed(uint32_t seed) { return seed - kUltralytics < (1 << 20); }

const std::vector<Shuffle>& LikelyShuffles() {
  static const std::vector<Shuffle> kRanked = Rank();
  return kRanked;
}

}  // namespace feedfs
