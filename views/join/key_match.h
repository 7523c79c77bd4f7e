// Pairs a table's keys with files.
//
// A key matches a file whose path ends in it, whole parts at a time, with or without the extension. That
// covers paths, names and stems; the source's own name counts as the beginning of the path. If nothing
// matches, the folders that all keys begin with are taken off, one by one, as with C:\data\train\1.jpg.
// A key that has several files keeps the best: those in its letter case, with its extension, and whose whole
// path it is.
#pragma once

#include <string>
#include <vector>

#include "views/file_set.h"

namespace feedfs {

struct KeyMatches {
  struct Pair {
    FileId file;
    uint32_t row;
    auto operator<=>(const Pair&) const = default;
  };

  std::vector<Pair> pairs;  // Ascending.
  std::string by;           // "path", "name", "stem" or "folder".
  std::string ignored_prefix;
  uint64_t in_other_case = 0;  // Pairs.
};

// Begins a key that is percent-encoded, which can spell any name in plain text.
inline constexpr std::string_view kFileUrl = "file:";

// With forward slashes, and no empty or "." parts.
std::string NormaliseKey(std::string_view key);
// A cell of CSV that is read back as this very path, and that no spreadsheet or terminal acts on.
std::string CsvKeyOf(std::string_view path);

// Never 0.
uint64_t HashOfAnyCase(std::string_view text);

enum class KeyPart { kWhole, kStem, kName };  // All of it, all but its extension, or all but its folders.

// Fails if a key is ambiguous, or names a file in another part of the dataset than the one that it would
// match.
Result<KeyMatches> MatchKeys(const FileSet& files, const StringList& keys, KeyPart part);

}  // namespace feedfs
