// Gives the lookahead to every Python that a job starts.
#pragma once

#include <string>
#include <vector>

namespace feedfs {

// Writes the lookahead's code to the cache directory, and puts that first in this process's PYTHONPATH. If it
// cannot, it warns. `cache_dirs` are the values of --cache-dir.
void OfferLookahead(const std::vector<std::string>& cache_dirs);

}  // namespace feedfs
