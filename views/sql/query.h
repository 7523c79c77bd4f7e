// Evaluates users' SQLite expressions on every row of a FileSet.
//
// An expression may have come from anyone, in an imported view. It runs in an empty in-memory database, can
// only read the one table `files`, and is stopped if it takes too long or builds too large a value.
#pragma once

#include <string>
#include <vector>

#include "views/file_set.h"

namespace feedfs {

// Both name `flag` in their messages.
// Whether the expression holds, for each of `rows`; false for the others.
Result<std::vector<bool>> TestRows(const FileSet& files, const std::string& flag,
                                   const std::string& expression, const std::vector<bool>& rows);
// Its value as text for each row of the `wanted` files, and NULL for the others.
Result<Column> EvaluateRows(const FileSet& files, const std::string& flag, const std::string& expression,
                            const std::vector<bool>& wanted);
// The same, but `text` may also be a column's name as it stands, with spaces or not.
Result<Column> ColumnOf(const FileSet& files, const std::string& flag, const std::string& text,
                        const std::vector<bool>& wanted);

}  // namespace feedfs
