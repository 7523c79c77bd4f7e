// Reads CSV and its relatives.
#pragma once

#include "tables/table.h"

namespace feedfs {

// As ParseTable.
Result<Table> ParseCsv(std::string_view text, const TableHints& hints);

}  // namespace feedfs
