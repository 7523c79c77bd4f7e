// Files that list paths: one a line, or with NUL bytes between them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"

namespace feedfs {

inline constexpr uint64_t kLargestPathList = 4 * kGiB;

// As DecodeText. Names need not be text, so a list that is none stays the bytes that it is.
std::string DecodePathList(std::string bytes, const std::string& encoding);
// Passes over blank lines.
std::vector<std::string_view> SplitPathList(std::string_view text);
// `paths`, each of which ends in NUL, as lines unless some would then be read back otherwise.
std::string AsPathList(std::string paths);

}  // namespace feedfs
