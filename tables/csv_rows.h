// Splits delimited text into rows.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

enum class Quoting {
  kStrict,   // As in RFC 4180.
  kLenient,  // A stray quote is text. A cell may then not span lines, since it might have swallowed rows.
  kNone,
};

// Gets the trimmed cells of a row, empty ones at its end left off, and the number of its first line. Returns
// whether to go on. Blank rows are skipped.
using CsvRowVisitor = std::function<bool(std::span<const std::string> cells, size_t line)>;

// Fails only on a quote that is out of place.
Status ForEachCsvRow(std::string_view text, char delimiter, Quoting quoting, const CsvRowVisitor& visit);

}  // namespace feedfs
