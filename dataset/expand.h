// --expand, with progress; and what --rows shares with it.
#pragma once

#include "dataset/config.h"
#include "dataset/data_path.h"
#include "views/file_set.h"

namespace feedfs {

// Replaces the catalogs of the inputs that hold archives. The cache is opened
// for this and closed again.
Status ExpandInputs(std::vector<Input>& inputs, const Recipe& recipe, const DatasetConfig& config);

// Opens the cache and the inputs' sources, for reading inside their files. `sources` is empty, and of no
// other use, since a Fetcher stops its sources.
Result<std::unique_ptr<DataPath>> StartIndexing(std::vector<Input>& inputs, const DatasetConfig& config,
                                                SourceSet& sources);
// Gives `input` the catalog in `file`, which shows the insides of its files.
Status ReplaceCatalog(Input& input, const Fd& file);

}  // namespace feedfs
