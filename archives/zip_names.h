// The names of a zip's members, which have no one encoding or separator.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace feedfs {

// The data of the field with this id, among an entry's extra fields.
std::optional<std::string_view> FindExtraField(std::string_view extras, unsigned id);

// In UTF-8 and with slashes; but what a Unix zipper took from the disk stays the bytes that it was.
// `unix_mode` is none unless the zip was made on Unix.
std::string DecodeZipName(std::string_view name, std::string_view extras, std::optional<unsigned> unix_mode);

}  // namespace feedfs
