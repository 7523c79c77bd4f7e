// The files that a recipe works on, as a table. Each file has one row or more: one for each of its labels.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "tables/dates.h"
#include "tables/numbers.h"
#include "tables/string_list.h"

namespace feedfs {

using FileId = uint32_t;
using RowId = uint32_t;
inline constexpr FileId kNoFileId = UINT32_MAX;
inline constexpr uint64_t kMaxRows = 1'000'000'000;

// One SOURCE of a recipe, listed.
struct Input {
  std::string name;  // For messages.
  std::shared_ptr<Catalog> catalog;
  Entry top;                                // The folder or file that is meant.
  std::string folder;                       // Where it is put, with a slash; or empty.
  std::vector<Origin> origins;              // The catalog's, as they are to be reached now.
  std::shared_ptr<const Input> unexpanded;  // The view, if the catalog is that of its members or rows.
};

// How the numbers and dates of a column are to be read.
struct Notation {
  // For a column that has the cells of both.
  void Merge(const Notation& other) {
    if (decimal_mark != other.decimal_mark) decimal_mark = DecimalMark::kUnclear;
    if (date_order != other.date_order) date_order = DateOrder::kUnclear;
  }

  DecimalMark decimal_mark = DecimalMark::kPoint;
  DateOrder date_order = DateOrder::kUnclear;
};

// A column that came from a table. Its cells are the text that was written.
struct Column {
  // Whether its values are names of classes, whose numbers are in NAME_id. The values are stored.
  enum class Classes { kNone, kNamed, kSomeNamedAsNumbers };

  static constexpr uint32_t kNull = 0;
  explicit Column(std::string column_name) : name(std::move(column_name)) { values.Add(""); }

  // Empty for NULL.
  std::string_view operator[](RowId row) const { return values[value_of_row[row]]; }
  uint32_t AddValue(std::string_view value) {
    if (value.empty()) return kNull;
    values.Add(value);
    return values.size() - 1;
  }

  Column WithoutValues() const;
  void NoteClasses(const StringList& names);

  std::string name;
  StringList values;
  std::vector<uint32_t> value_of_row;
  bool is_key = false;   // It is text, even if it looks like numbers.
  bool is_text = false;  // A typed file had strings there, so it is not to be written as numbers.
  bool is_list = false;  // A file's rows were one list.
  Classes classes = Classes::kNone;
  bool inherited = false;  // From an input that is a view.
  Notation notation;
};

struct FileSet {
  struct File {
    EntryId entry = 0;
    uint64_t size = 0;
    int64_t mtime_ns = 0;
    uint32_t input = 0;
    uint32_t rank = 0;  // As Entry::rank.
    FileRole role = FileRole::kSample;
    bool is_annotated = false;

    bool is_sample() const { return role == FileRole::kSample; }
  };

  struct StrayRows {
    std::string table;
    StringList keys;  // That match no file.
  };

  // The files of each input in turn, with the columns of those that are views.
  static Result<FileSet> Load(std::vector<Input> inputs);

  FileId size() const { return files.size(); }
  RowId rows() const { return file_of_row.size(); }
  // In any letter case. Null if there is none.
  Column* FindColumn(std::string_view name);
  // Of a column of classes, or else null.
  Column* NumbersOf(const Column& column) {
    return column.classes == Column::Classes::kNone ? nullptr : FindColumn(column.name + "_id");
  }
  // With its classes' numbers, which would mislead beside another column of that name.
  void DropColumn(std::string_view name);
  // Replaces the rows. `old_rows` ascends, and has a row of every file.
  void RepeatRows(const std::vector<RowId>& old_rows);
  // For messages: its path, and its input if there are several.
  std::string Describe(FileId file) const;
  // Views that overlap bring the same object twice.
  Result<bool> AreOneObject(FileId a, FileId b) const;

  std::vector<Input> inputs;
  StringList paths;
  std::vector<File> files;
  std::vector<uint64_t> groups;  // Of each file, as Entry::group. Empty if all are 0.
  std::vector<RowId> first_row;  // Of each file, and then the number of rows.
  std::vector<FileId> file_of_row;
  std::vector<Column> columns;
  // For each table with rows that match several files, under its name: those rows' keys, one value a row.
  std::vector<Column> shared_keys;
  std::vector<StrayRows> stray_rows;
};

// Fails if a set of this size is beyond the limit or the memory.
Status CheckRows(uint64_t rows, size_t columns);

}  // namespace feedfs
