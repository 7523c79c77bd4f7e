#include "views/select/score_orders.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace feedfs {

void OrderByTopScore(std::span<const double> scores, Strata& strata) {
  for (std::vector<uint32_t>& samples : strata)
    std::ranges::stable_sort(samples, std::greater(), [&](uint32_t sample) { return scores[sample]; });
}

void OrderForCoverage(std::span<const double> scores, uint64_t hardest, Strata& strata) {
  constexpr size_t kBands = 50;
  std::vector<std::pair<double, uint32_t>> all;
  for (const std::vector<uint32_t>& samples : strata) {
    for (const uint32_t sample : samples) all.emplace_back(scores[sample], sample);
  }
  if (all.empty()) return;
  std::ranges::sort(all);
  const std::pair last = all[all.size() - 1 - std::min<uint64_t>(hardest, all.size() - 1)];
  // In halves, whose difference cannot overflow.
  const double lowest = all.front().first / 2;
  const double range = last.first / 2 - lowest;

  for (size_t stratum = 0; stratum < strata.size(); ++stratum) {
    std::array<uint64_t, kBands> turns{};
    std::vector<std::tuple<uint64_t, double, uint32_t>> order;
    for (const uint32_t sample : strata[stratum]) {
      if (std::pair(scores[sample], sample) > last) {
        order.emplace_back(UINT64_MAX, scores[sample], sample);
        continue;
      }
      const double place = range > 0 ? (scores[sample] / 2 - lowest) / range : 0;
      const size_t band = std::min(kBands - 1, static_cast<size_t>(place * kBands));
      // Steps of the golden ratio, so that part of a turn is spread over the range too, and differs by
      // stratum.
      order.emplace_back(turns[band]++, static_cast<double>((band * 31 + stratum * 7) % kBands), sample);
    }
    std::ranges::sort(order);
    std::ranges::transform(order, strata[stratum].begin(),
                           [](const auto& item) { return std::get<2>(item); });
  }
}

}  // namespace feedfs
