// Farthest-first traversal, the greedy answer to the k-center problem (Sener and Savarese, arXiv 1708.00489):
// each next point is the one with the greatest Euclidean distance from those before it.
//
// A point's distance can only shrink, so it is brought up to date only while it might be the farthest. That
// is exact. Where the work would still be too much, the points are cut into cells, and the cells' traversals
// are merged by distance.
#pragma once

#include <vector>

#include "views/select/vectors.h"

namespace feedfs {

struct Traversal {
  std::vector<Point> points;   // With no centres, it begins at the lowest sample.
  std::vector<Point> centres;  // Chosen before.
  uint64_t count = 0;
};

// The first `count` samples of each. `most_work` is the multiplications beyond which one may be cut.
std::vector<std::vector<uint32_t>> TraverseFarthestFirst(const Matrix& matrix,
                                                         std::vector<Traversal> traversals,
                                                         double most_work = 5e10);

}  // namespace feedfs
