// Gets the table of a --labels argument: from a file, a source's URL or standard input.
#pragma once

#include "catalog/catalog.h"
#include "tables/table.h"
#include "views/recipe.h"
#include "views/view.h"

namespace feedfs {

// Makes the URI of `table` absolute, so that it can be found again. If `previous` is not null, it is the view
// whose table `number` this is, and its copy stands in for one that cannot be had again.
Result<TableInput> LoadTable(Recipe::Table& table, const Recipe& recipe, const SourceOptions& options,
                             const Catalog* previous, size_t number);

}  // namespace feedfs
