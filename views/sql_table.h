// Shows a FileSet to SQLite as the virtual table `files`, with nothing copied. Private to query.cpp.
//
// SQLite compares any two values without complaint: text is greater than every number. So the table watches
// the comparisons with constants that the planner shows it, and objects to those that cannot be meant.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "views/file_set.h"
#include "views/numbers.h"

struct sqlite3;

namespace feedfs {

// It must outlive the database.
struct SqlTable {
  struct Column {
    Field field;
    ValueType type;
    ValueType::Kind kind = ValueType::Kind::kText;
    // It is ordered against a number, so 05 has to equal 5.
    bool ordered_as_number = false;
  };

  // Only the columns that `expression` might name are looked into.
  SqlTable(const FileSet& file_set, const std::string& expression);
  // Returns an SQLite result code.
  int AddTo(sqlite3* database);
  // As `=` would have it, for a value of `field` and another.
  bool AreEqual(const Field& field, std::string_view value, std::string_view other) const;

  const FileSet& files;
  std::deque<Column> columns;
  std::string error;
  std::string warning;
};

}  // namespace feedfs
