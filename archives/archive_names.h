// Which files are taken for archives. Their names decide that; their first bytes decide the codec.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

// `path` without its extensions, if it is an archive's.
std::optional<std::string_view> WithoutArchiveExtension(std::string_view path);
bool IsZipName(std::string_view path);

// The name of the whole, if `path` may be the first part of a split archive: set.tar.gz of set.tar.gz.aa,
// set.zip of set.zip.001 or of set.z01.
std::optional<std::string> WholeOfFirstPart(std::string_view path);
// The paths of its parts in their order, as far as they exist. None if the whole is there too.
std::vector<std::string> PartsFrom(std::string_view first,
                                   const std::function<bool(const std::string&)>& exists);
// Whether it is an archive of another kind, or a part of one.
bool LooksLikeOtherArchive(std::string_view path);

}  // namespace feedfs
