#include "tables/path_list.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"

namespace feedfs {

std::string DecodePathList(std::string bytes, const std::string& encoding) {
  Result<std::string> text = DecodeText(bytes, encoding);
  return text.ok() ? *std::move(text) : std::move(bytes);
}

std::vector<std::string_view> SplitPathList(std::string_view text) {
  const bool nul = Has(text, '\0');
  std::vector<std::string_view> paths = Split(text, nul ? '\0' : Has(text, '\n') ? '\n' : '\r');
  for (std::string_view& path : paths) {
    if (!nul && path.ends_with('\r')) path.remove_suffix(1);
  }
  std::erase_if(paths, [&](std::string_view path) { return (nul ? path : Trim(path)).empty(); });
  return paths;
}

std::string AsPathList(std::string paths) {
  std::string lines = paths;
  std::ranges::replace(lines, '\0', '\n');
  if (SplitPathList(DecodePathList(lines, "")) == SplitPathList(paths)) return lines;
  return paths.insert(0, 1, '\0');  // So that no name passes for a byte order mark.
}

}  // namespace feedfs
