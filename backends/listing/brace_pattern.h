// Names such as shard-{000..127}.tar and {train,val}, which mean what they do in bash, but for negative
// numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace feedfs {

inline constexpr size_t kMaxPatternNames = 1'000'000;

// Braces that hold neither a comma nor a range are text, and so is one that follows a backslash.
Result<std::vector<std::string>> ExpandBraces(std::string_view pattern);

}  // namespace feedfs
