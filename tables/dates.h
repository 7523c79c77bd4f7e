// Reads dates as spreadsheets and people spell them, for comparing.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "tables/string_list.h"

namespace feedfs {

// Of 01/02/2024. The values are stored.
enum class DateOrder { kUnclear, kDayFirst, kMonthFirst };

// What those of `values` show that can be read in only one way.
DateOrder DateOrderOf(const StringList& values);

// Whether it is spelt as a date might be, though perhaps not one that can be read.
bool LooksLikeDate(std::string_view text);
// Whether it begins as 2024-01 does.
bool IsIsoDate(std::string_view text);

// As 2024-01-31 or 2024-01-31 09:30, with no zero seconds or midnight, so that text sorts as time does. What
// begins as an ISO date but goes on otherwise stays as it is. A failure's message follows the cell's text.
Result<std::string> ReadDate(std::string_view text, DateOrder order);

}  // namespace feedfs
