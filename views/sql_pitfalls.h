// Finds mistakes in an expression that SQLite accepts and that its planner does not show. It goes by
// patterns, so it finds the usual spellings and not all.
#pragma once

#include <string>
#include <string_view>

namespace feedfs {

// What is wrong and how to mend it, or "".
std::string FindPitfall(const std::string& expression);
// As in `column = 1` or `column IN (1, 2)`.
bool IsEquatedWithNumber(const std::string& expression, std::string_view column);

}  // namespace feedfs
