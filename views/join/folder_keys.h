// Tables whose keys name folders, such as a row for each scan's slices or for each class. They are looked for
// only if no key names a file.
#pragma once

#include <optional>

#include "tables/table.h"
#include "views/join/key_match.h"

namespace feedfs {

struct FolderKey {
  size_t column = 0;
  KeyMatches matches;  // Each row with all the files below its folder.
};

// In `column`, or else in one that has a row for each folder: a column of labels names class folders too, but
// many times over. If the header names a folder, it becomes a row. Fails if a key fits two folders.
Result<std::optional<FolderKey>> FindFolderKey(const FileSet& files, Table& table,
                                               std::optional<size_t> column);

// Makes each folder one sample, if they are numbered and some share a value. Otherwise they may be classes.
void GroupByFolderKey(FileSet& files, const Table& table, size_t column, const KeyMatches& matches,
                      const std::string& name);

}  // namespace feedfs
