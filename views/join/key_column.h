// Finds the column of a table that names the files: the one in which the most different values end in a
// file's name or stem. Names count for more than stems, which may be numbers that match by chance.
#pragma once

#include <vector>

#include "tables/table.h"
#include "views/file_set.h"
#include "views/hash_chains.h"

namespace feedfs {

// The names and stems of a source's files, in any letter case.
class FileNames {
 public:
  explicit FileNames(const FileSet& files);

  // Of what follows the cell's last slash.
  TableHints::Naming NamingOf(std::string_view cell) const;
  // Items below the number of files are names, and the rest are stems.
  const HashChains& index() const { return index_; }

 private:
  FileId files_;
  HashChains index_;
};

void TurnHeaderIntoRow(Table& table);

// The columns to try, best first. There are several only if they agree, and none if no value matches. Fails
// if columns that disagree match about equally well.
//
// If what was taken for the header names a file too, it becomes a row.
Result<std::vector<size_t>> FindKeyColumns(const FileSet& files, const FileNames& file_names, Table& table);

}  // namespace feedfs
