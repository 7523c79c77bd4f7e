// The rows of a source's shards as one table, and the row groups that a filter leaves of it.
#pragma once

#include "dataset/rows/row_source.h"
#include "views/recipe.h"

namespace feedfs {

// Moves the values of the shards, which have been described, into `source.rows`.
Status GatherRows(RowSource& source);

// Marks the row groups of which --where cannot take any file as not wanted.
void SkipFilteredGroups(RowSource& source, const Recipe& recipe);

}  // namespace feedfs
