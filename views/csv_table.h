// Reads CSV and its relatives, whose delimiter and header have to be found.
//
// The first rows are split with each delimiter. The one wins that shows a header with a usual column name,
// and otherwise the one that gives the most rows the same width. The header is the first row that is as wide
// as the data, unless a later one has more of the usual names; what stands above it is a title.
#pragma once

#include <string>
#include <string_view>

#include "views/table.h"

namespace feedfs {

// As ParseTable, of UTF-8.
Result<Table> ParseCsv(std::string_view text, const std::string& name, std::string_view known_column);

}  // namespace feedfs
