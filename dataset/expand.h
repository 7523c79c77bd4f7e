// --expand, with progress.
#pragma once

#include "dataset/config.h"
#include "views/file_set.h"

namespace feedfs {

// Replaces the catalogs of the inputs that hold archives. The cache is opened
// for this and closed again.
Status ExpandInputs(std::vector<Input>& inputs, const Recipe& recipe, const DatasetConfig& config);

}  // namespace feedfs
