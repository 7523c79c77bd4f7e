// Files that list paths: one a line, or with NUL bytes between them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"

namespace feedfs {

inline constexpr uint64_t kLargestPathList = 4 * kGiB;

// Names need not be UTF-8, so only a byte order mark says that the list is to be decoded.
Result<std::string> DecodePathList(std::string bytes, const std::string& name);
// Passes over blank lines.
std::vector<std::string_view> SplitPathList(std::string_view text);
// `paths`, each of which ends in NUL, as lines unless some would then be read back otherwise.
std::string AsPathList(std::string paths);

}  // namespace feedfs
