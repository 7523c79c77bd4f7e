// Finds the delimiter and the header of delimited text.
//
// The first rows are split with each delimiter. The one wins under which most of them name a file, and
// failing that, the one that shows a column which the recipe names, or gives the most rows one width. The
// header is looked for only above the first row that names a file, so no such row is ever dropped as a title.
#pragma once

#include <optional>

#include "tables/csv_rows.h"
#include "tables/table.h"

namespace feedfs {

// For a table of one column. Text cannot hold it.
inline constexpr char kNoDelimiter = '\0';

struct CsvDialect {
  // Of `delimiters` that fit equally well, the first is taken.
  static CsvDialect Of(std::string_view text, std::string_view delimiters, const TableHints& hints);

  char delimiter = kNoDelimiter;
  Quoting quoting = Quoting::kStrict;
  size_t top = 0;             // Among the rows that are not blank. Those above it are a title.
  bool top_is_data = false;   // If not, it may still turn out to be.
  size_t width = 0;           // Of the widest of the first rows of data.
  std::optional<size_t> key;  // The column that names files, if the first rows show one.
};

// Whether `cell` is of the form of `key`, which names a file: it has the same extension, or both are numbers.
bool IsShapedLike(std::string_view cell, std::string_view key);

}  // namespace feedfs
