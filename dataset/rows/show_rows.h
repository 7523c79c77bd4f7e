// --rows, with progress. All shards' small columns are read first, and then the media of the row groups that
// the filter leaves.
#pragma once

#include "dataset/config.h"
#include "views/file_set.h"

namespace feedfs {

// Replaces the catalogs of the inputs that hold Parquet or Arrow files. The cache is opened for this and
// closed again.
Status ShowRows(std::vector<Input>& inputs, const Recipe& recipe, const DatasetConfig& config);

}  // namespace feedfs
