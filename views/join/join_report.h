// Tells the user how a table was matched, and what found no partner.
#pragma once

#include <string>

#include "tables/table.h"
#include "views/join/key_match.h"

namespace feedfs {

// It also adds to their stray_rows.
void ReportJoin(FileSet& files, const Table::Column& key, const KeyMatches& matches, const std::string& name);
// Why nothing matched. `key` is the column that was tried, if there was one.
std::string ExplainNoMatch(const FileSet& files, const Table& table, std::optional<size_t> key);

}  // namespace feedfs
