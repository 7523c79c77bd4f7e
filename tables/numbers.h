// Reads numbers as spreadsheets and people spell them, for comparing. A column's cells are judged together,
// since one cell is often ambiguous.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "tables/string_list.h"

namespace feedfs {

// Decimal, with a point and an optional exponent, and all of `text`.
std::optional<double> ParseNumber(std::string_view text);
std::optional<bool> ParseBoolean(std::string_view text);
// Empty, NA, null and the like.
bool IsMissingMark(std::string_view text);
// The same, but for marks that can be real values, such as "-" and "none".
bool IsOnlyAMissingMark(std::string_view text);

// Which way to read 1,234 or 1.234. The values are stored.
enum class DecimalMark { kPoint, kComma, kUnclear };

// What the cells of a column show of their decimal mark.
struct DecimalEvidence {
  static DecimalEvidence Of(const StringList& values);
  // `table` is what all of its table's columns show. Spreadsheets save with `semicolons` where the decimal
  // mark is a comma.
  DecimalMark Judge(const DecimalEvidence& table, bool semicolons) const;

  bool points = false;  // Some can be read only with a decimal point.
  bool commas = false;
  bool ambiguous_points = false;  // As in 1.234.
  bool ambiguous_commas = false;
};

// `text` as ParseNumber takes it. kNotFound if it is no number. A failure's message follows the cell's text.
Result<std::string> ReadNumber(std::string_view text, DecimalMark mark);

// Whether `values` are all numbers or all booleans, but for marks such as NA.
bool AreNumbersOrBooleans(const StringList& values);

}  // namespace feedfs
