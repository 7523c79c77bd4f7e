// Embeds every file of a catalog, in the byte order of their paths.
#pragma once

#include <functional>
#include <string>

#include "dataset/tree.h"
#include "learn/model.h"

namespace feedfs {

struct EmbedJob {
  std::string output;
  size_t batch_size = 64;
  mode_t umask = 0;
  std::function<void(uint64_t files_done)> progress;
};

// Returns how many files it skipped: each is named in a warning, and has a row of NaN. One that cannot be
// read ends the run instead, and a later one goes on from there.
Result<uint64_t> EmbedAll(Tree& tree, Model& model, const EmbedJob& job);

}  // namespace feedfs
