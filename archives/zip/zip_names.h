// The names of a zip's members, which have no one encoding or separator.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "archives/archive_index.h"

namespace feedfs {

// The data of the field with this id, among an entry's extra fields.
std::optional<std::string_view> FindExtraField(std::string_view extras, unsigned id);

// A member with only its name and naming set. `unix_mode` is none unless the zip was made on Unix.
RawMember NameZipMember(std::string_view name, bool marked_as_utf8, std::string_view extras,
                        std::optional<unsigned> unix_mode);

// Gives the members of one archive their names in UTF-8 and with slashes. Those that are not Unicode are read
// in `encoding`. If that is empty, what a Unix zipper took from the disk stays the bytes that it was, and the
// rest is read in CP437, as the format prescribes; the result is then a name that may be garbled. Otherwise
// it is empty.
Result<std::string> DecodeZipNames(std::span<RawMember> members, const std::string& encoding);

}  // namespace feedfs
