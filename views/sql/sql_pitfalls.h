// Finds mistakes in an expression that SQLite accepts. It goes by patterns, so it finds the usual
// spellings and not all.
#pragma once

#include <string>

namespace feedfs {

// What is wrong and how to mend it, or "".
std::string FindPitfall(const std::string& expression);
}  // namespace feedfs
