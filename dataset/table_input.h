// Gets the table of a --labels argument: from a file, a source's URL, standard input, or a folder of YOLO's
// label files.
#pragma once

#include "catalog/catalog.h"
#include "dataset/config.h"
#include "views/view.h"

namespace feedfs {

// Makes the URI of `table` absolute, so that it can be found again. If `previous` is not null, it is the view
// whose table `number` this is, and its copy stands in for one that cannot be had again.
Result<TableInput> LoadTable(Recipe::Table& table, const Recipe& recipe, const DatasetConfig& config,
                             const Catalog* previous, size_t number);

}  // namespace feedfs
