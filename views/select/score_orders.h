// Orders of preference that follow from a score, in which the higher is the harder.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedfs {

// Each of `strata` lists samples that have one of `scores`, and is put in order. Ties keep theirs.
using Strata = std::vector<std::vector<uint32_t>>;

void OrderByTopScore(std::span<const double> scores, Strata& strata);

// Coverage-centric selection (Zheng et al., arXiv 2210.15809). The `hardest` of all strata together come
// last, from the easiest up. The range of the other scores is cut into 50 bands of one width, which take
// turns, so any beginning of the order has as many from each band as those allow.
void OrderForCoverage(std::span<const double> scores, uint64_t hardest, Strata& strata);

}  // namespace feedfs
