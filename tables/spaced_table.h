// Tables whose cells are parted by spaces, but which are no CSV with a space for its comma: the names of
// files have spaces too, cells are aligned, or the header has no name for the first column.
#pragma once

#include <optional>
#include <string>

#include "tables/table.h"

namespace feedfs {

// With tabs between its cells, and line for line. None if it is no such table.
std::optional<std::string> SpacedTableWithTabs(std::string_view text, const TableHints& hints);

}  // namespace feedfs
