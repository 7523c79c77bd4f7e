// Cuts a view's copy of a table down to the rows of the view's own files, for an export.
#pragma once

#include "tables/table.h"
#include "views/store/stored_values.h"

namespace feedfs {

// `values` are the view's. They hold the key of each row that one of its files was given. If any row goes,
// the table is marked as partial.
void KeepOwnRows(Table& table, const StoredValues& values);

}  // namespace feedfs
