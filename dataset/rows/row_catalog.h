// Writes the catalog in which a source's shards are replaced by their media.
#pragma once

#include "dataset/rows/row_source.h"
#include "views/recipe.h"

namespace feedfs {

// The shards have been located. `file` is empty. The catalog has the files' values, as a view does.
Status WriteRowCatalog(RowSource& source, const Recipe& recipe, const Fd& file);

}  // namespace feedfs
