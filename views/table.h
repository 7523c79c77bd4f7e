// A table of labels as it was read: every cell is text, and an empty one is NULL.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"
#include "views/string_list.h"

namespace feedfs {

inline constexpr uint64_t kMaxTableSize = 4 * kGiB;
inline constexpr size_t kMaxColumns = 1900;  // SQLite allows 2,000.
inline constexpr uint64_t kMaxCells = 500'000'000;

struct Table {
  struct Column {
    std::string name;  // May be empty, or repeat another's.
    StringList values;
  };
  // The values are stored.
  enum class Header {
    kCertain,
    kFirstRow,  // The names were the first row, which may turn out to be data.
    kNone,
  };

  size_t rows() const { return columns.empty() ? 0 : columns.front().values.size(); }
  // In any letter case.
  std::optional<size_t> Find(std::string_view name) const;
  Status CheckLimits() const;

  std::string Encode() const;
  static std::optional<Table> Decode(std::string_view bytes);

  std::vector<Column> columns;
  Header header = Header::kCertain;
  bool semicolons = false;  // Which is how spreadsheets save where the comma is the decimal mark.
  std::string key;          // The column that names the files, if the format has one.
};

// Reads CSV, TSV, JSON, JSON Lines or COCO annotations, whichever `bytes` are. `name` is for messages, and
// `known_column`, if not empty, helps to tell the header from a title.
Result<Table> ParseTable(std::string bytes, const std::string& name, std::string_view known_column = "");

}  // namespace feedfs
