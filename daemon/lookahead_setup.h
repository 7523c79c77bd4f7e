// Gives the lookahead to every Python that a job starts.
#pragma once

#include <string>

namespace feedfs {

// Writes the lookahead's code to the cache directory, and puts that first in this process's PYTHONPATH. If it
// cannot, it warns. `cache_directory` is the value of --cache-dir.
void OfferLookahead(const std::string& cache_directory);

}  // namespace feedfs
