// A table inside another file: a compressed one, or a workbook.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

// The bytes of the table in a file of gzip, bzip2, xz or Zstandard, in a zip of one file, or as CSV in an
// .xlsx. None if `bytes` are none of those. `name` is for notices.
Result<std::optional<std::string>> UnpackTable(std::string_view bytes, const std::string& name);

// The first sheet that has cells. `members` are those of its zip, by their paths.
Result<std::string> WorkbookAsCsv(std::map<std::string, std::string>& members, const std::string& name);

}  // namespace feedfs
