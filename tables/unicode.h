// Text as people save and type it, and as it is quoted back to them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace feedfs {

// A text that is the same for any letter case, and for composed and decomposed accents.
std::string FoldCase(std::string_view text);

// Without spaces, no-break spaces and invisible marks at either end.
std::string_view TrimCell(std::string_view text);

// The end of a message about the unknown column `wanted`: the nearest of `names`, or else all of them.
std::string SuggestColumns(std::string_view wanted, const std::vector<std::string>& names);

// As a cell of CSV, in quotes.
std::string QuoteCell(std::string_view text);

// `text` in quotes, shortened if it is long.
std::string Quoted(std::string_view text);

}  // namespace feedfs
