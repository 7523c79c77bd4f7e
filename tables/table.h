// A table of labels as it was read: every cell is text, and an empty one is NULL.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"
#include "tables/string_list.h"

namespace feedfs {

inline constexpr uint64_t kMaxTableSize = 4 * kGiB;
// Of one whose size is not known beforehand, as from a pipe. Until its end, it is all in memory.
inline constexpr uint64_t kMaxPipedTableSize = kGiB;
inline constexpr size_t kMaxColumns = 1900;  // SQLite allows 2,000.
inline constexpr uint64_t kMaxCells = 500'000'000;

struct Table {
  struct Column {
    std::string name;  // May be empty, or repeat another's.
    StringList values;
    bool is_class = false;  // The next column has its classes' numbers. It is not stored.
    bool is_text = false;   // Its file says so, whatever the cells look like. It is not stored.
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
  // Empty cells take memory though their rows may not spell them out, so the size of its text counts too.
  Status CheckLimits(uint64_t text_size = kMaxTableSize) const;

  std::string Encode() const;
  static std::optional<Table> Decode(std::string_view bytes);

  std::vector<Column> columns;
  Header header = Header::kCertain;
  bool semicolons = false;  // Which is how spreadsheets save where the comma is the decimal mark.
  std::string key;          // The column that names the files, if the format has one.
  bool is_partial = false;  // It came through an export, which left out the rows of other files.
};

// What tells a table's header from its data and its title.
struct TableHints {
  enum class Naming { kNone, kStem, kName };

  std::string name;  // The table's, for messages.
  std::function<Naming(std::string_view cell)> names_file = [](std::string_view) { return Naming::kNone; };
  // Whether a column of this name is going to be used.
  std::function<bool(std::string_view cell)> is_column = [](std::string_view cell) {
    return cell == "label";
  };
};

// As DecodeText, after UnpackTable, with advice for what is not a table in text. `name` is for messages.
Result<std::string> DecodeTable(std::string_view bytes, const std::string& name, const std::string& encoding);

// Reads CSV, TSV, JSON, JSON Lines or COCO annotations, whichever `text` is.
Result<Table> ParseTable(std::string_view text, const TableHints& hints);

}  // namespace feedfs
