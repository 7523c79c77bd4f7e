#include "views/path_list.h"

#include <algorithm>

#include "base/text.h"
#include "views/unicode.h"

namespace feedfs {

Result<std::string> DecodePathList(std::string bytes, const std::string& name) {
  const bool marked =
      bytes.starts_with("\xef\xbb\xbf") || bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  return marked ? DecodeText(std::move(bytes), name) : std::move(bytes);
}

std::vector<std::string_view> SplitPathList(std::string_view text) {
  const auto has = [&](char c) { return text.find(c) != std::string_view::npos; };
  const bool nul = has('\0');
  std::vector<std::string_view> paths = Split(text, nul ? '\0' : has('\n') ? '\n' : '\r');
  for (std::string_view& path : paths) {
    if (!nul && path.ends_with('\r')) path.remove_suffix(1);
  }
  std::erase_if(paths, [&](std::string_view path) { return (nul ? path : Trim(path)).empty(); });
  return paths;
}

std::string AsPathList(std::string paths) {
  std::string lines = paths;
  std::ranges::replace(lines, '\0', '\n');
  const Result<std::string> decoded = DecodePathList(lines, "");
  if (decoded.ok() && SplitPathList(*decoded) == SplitPathList(paths)) return lines;
  return paths.insert(0, 1, '\0');  // So that no name passes for a byte order mark.
}

}  // namespace feedfs
