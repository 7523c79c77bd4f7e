// Any column that a filter or a template can name.
#pragma once

#include "views/file_set.h"

namespace feedfs {

// It is valid until the set's columns change.
class Field {
 public:
  enum class Kind { kPath, kDir, kName, kStem, kExt, kSize, kMtime, kTopFolder, kColumn };

  static std::vector<Field> AllOf(const FileSet& files);
  static std::optional<Field> Find(const FileSet& files, std::string_view name);
  // Whether every file has it, so that a table's column cannot take its name. `label` can be taken.
  static bool IsBuiltIn(std::string_view name);
  Field(const FileSet& files, const Column& column) : Field(files, Kind::kColumn, column.name, &column) {}

  // What to compare with a number: the classes' numbers, or else itself.
  Field Numbered() const;
  // None for NULL. The text may lie in `scratch`.
  std::optional<std::string_view> Get(RowId row, std::string& scratch) const;
  // Of kSize and kMtime.
  int64_t GetInteger(RowId row) const;

  Kind kind() const { return kind_; }
  std::string_view name() const { return name_; }
  const Column* column() const { return column_; }

 private:
  Field(const FileSet& files, Kind kind, std::string_view name, const Column* column = nullptr)
      : files_(&files), kind_(kind), name_(name), column_(column) {}

  const FileSet* files_;
  Kind kind_;
  std::string_view name_;
  const Column* column_;
};

}  // namespace feedfs
