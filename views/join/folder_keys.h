// Tables whose keys name folders, such as a row for each scan's slices or for each class. They count only
// if no key names a file, or stems do so less well.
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
// None unless more than `rows_to_beat` name a folder.
Result<std::optional<FolderKey>> FindFolderKey(const FileSet& files, Table& table,
                                               std::optional<size_t> column, size_t rows_to_beat);

// Makes each folder one sample, if they are numbered, some share a value, and nothing says that they are
// classes.
void GroupByFolderKey(FileSet& files, const Table& table, size_t column, const KeyMatches& matches,
                      const std::string& name);

}  // namespace feedfs
