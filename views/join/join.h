// Gives files the columns of a table.
//
// A file gets a row for each of its rows in the table, times those that it had. A column that two tables
// share is one column; where they disagree, the file has both values. A column that a view passed on is
// replaced.
#pragma once

#include <string>

#include "tables/table.h"
#include "views/file_set.h"
#include "views/join/key_column.h"

namespace feedfs {

// `on` is a column's name, stem(NAME), name(NAME), or empty to find the column. Says in notices what was
// matched and what was not. It is an error if nothing matches.
Status JoinTable(FileSet& files, const FileNames& file_names, Table table, const std::string& name,
                 const std::string& on);

// What its columns are called once it is joined, but for the `label` of a table with no header.
std::vector<std::string> ColumnNamesOf(const Table& table);

}  // namespace feedfs
