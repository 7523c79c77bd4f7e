// Turns COCO's three lists into one table: a row for each annotation, with its image's fields and with its
// category's name as `label`. An image with no annotation gets one row.
#pragma once

#include <string_view>

#include "tables/table.h"

namespace feedfs {

// Whether a field of an element of `list` is an outline. Those are most of the file, and no use to a filter.
bool IsCocoOutline(std::string_view list, std::string_view field);

// `elements` has a row for each element of each list, whose name is in the first column.
bool IsCoco(const Table& elements);
Result<Table> FlattenCoco(const Table& elements);

}  // namespace feedfs
