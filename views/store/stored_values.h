// The tables' values for each file of a view, frozen in its catalog for the views that stack on it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "views/file_set.h"

namespace feedfs {

inline constexpr std::string_view kValuesAttachment = "values";
inline constexpr uint64_t kMaxAttachmentSize = 16ULL << 30;  // Once inflated.

struct StoredValues {
  // No columns if `catalog` has none.
  static Result<StoredValues> Of(const Catalog& catalog);
  // The attachment for a catalog whose nth file has `rows` from first_row[n] up to first_row[n + 1].
  static std::string Encode(const std::vector<Column>& columns, std::span<const RowId> rows,
                            std::span<const RowId> first_row);

  std::vector<RowId> first_row;
  std::vector<Column> columns;
};

}  // namespace feedfs
