// Tells numbers from text. A column's cells are judged together, since one cell is often ambiguous.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "views/string_list.h"

namespace feedfs {

// Decimal, with a point and an optional exponent, and all of `text`.
std::optional<double> ParseNumber(std::string_view text);
std::optional<bool> ParseBoolean(std::string_view text);
// Empty, NA, null and the like.
bool IsMissingMark(std::string_view text);
// If `values` are all booleans or such marks, empties the marks.
void NormaliseBooleans(StringList& values);

// Which way to read a number such as 1,234 or 1.234 when its column does not show it.
enum class DecimalMark { kUnknown, kPoint, kComma };

// Whether `values` are numbers that can only be read with a decimal comma.
bool HasDecimalCommas(const StringList& values);
// If `values` are all numbers or marks such as NA, spells them with a point and no grouping, and empties the
// marks. If they can be read in two ways, leaves them alone and returns one that can.
std::optional<std::string> NormaliseNumbers(StringList& values, DecimalMark with_comma,
                                            DecimalMark with_point);

// How a column's values compare.
class ValueType {
 public:
  enum class Kind {
    kText,
    kNumber,
    // Text that is mostly numbers, or has leading zeros. It is ordered as numbers, but 007 is not 7.
    kNumberLike,
    kBoolean,
  };

  void Observe(std::string_view value);
  Kind kind(bool is_key) const;
  bool has_numbers() const { return numbers_ > 0; }
  // Empty if every value is a number.
  const std::string& example_of_text() const { return example_of_text_; }

  // Empty if no number has a leading zero.
  const std::string& example_of_code() const { return example_of_code_; }

 private:
  uint64_t values_ = 0;
  uint64_t numbers_ = 0;
  uint64_t booleans_ = 0;
  bool loses_digits_ = false;
  std::string example_of_text_;
  std::string example_of_code_;
};

}  // namespace feedfs
