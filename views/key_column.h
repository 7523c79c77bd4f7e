// Finds the column of a table that names the files: the one in which the most different values end in a
// file's name or stem. Names count for more than stems, which may be numbers that match by chance.
#pragma once

#include <vector>

#include "views/file_set.h"
#include "views/table.h"

namespace feedfs {

// The columns to try, best first. There are several only if they agree, and none if no value matches. Fails
// if columns that disagree match about equally well.
//
// If what was taken for the header names a file too, it becomes a row.
Result<std::vector<size_t>> FindKeyColumns(const FileSet& files, Table& table);

}  // namespace feedfs
