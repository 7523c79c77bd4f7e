// Shows a FileSet to SQLite as the virtual table `files`, with nothing copied. Private to query.cpp.
#pragma once

#include <vector>

#include "views/field.h"
#include "views/file_set.h"

struct sqlite3;

namespace feedfs {

// Sizes and times are integers, and all else is text. It must outlive the database.
struct SqlTable {
  explicit SqlTable(const FileSet& file_set) : files(file_set), columns(Field::AllOf(file_set)) {}

  // Returns an SQLite result code.
  int AddTo(sqlite3* database);

  const FileSet& files;
  std::vector<Field> columns;
};

}  // namespace feedfs
