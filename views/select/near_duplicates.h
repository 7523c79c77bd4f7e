// Finds embeddings that all but repeat another, by the cosine of their angle.
//
// Points are taken in the order of their samples, and one goes if it is that similar to one that stayed.
// Where comparing all pairs is too much work, they are cut into small cells along random planes, several
// times over, and only compared within those. Some duplicates then stay, but none goes without a twin that
// stays.
#pragma once

#include <vector>

#include "views/select/vectors.h"

namespace feedfs {

// By sample. The `fixed` samples come first, and all stay. `most_work` is in multiplications.
std::vector<bool> FindNearDuplicates(const Matrix& matrix, std::vector<Point> points,
                                     const std::vector<bool>& fixed, float similarity,
                                     double most_work = 3e12);

}  // namespace feedfs
