// Which files are taken for archives. Their names decide that; their first bytes decide the codec.
#pragma once

#include <optional>
#include <string_view>

namespace feedfs {

// `path` without its extensions, if it is an archive's.
std::optional<std::string_view> WithoutArchiveExtension(std::string_view path);
bool IsZipName(std::string_view path);

}  // namespace feedfs
