#include "views/csv_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "views/csv_rows.h"
#include "views/numbers.h"
#include "views/unicode.h"

namespace feedfs {
namespace {

constexpr size_t kRowsSampled = 200;
constexpr size_t kMostTitleRows = 50;
// For a table of one column. Text cannot hold it.
constexpr char kNoDelimiter = '\0';

using Cells = std::vector<std::string>;

struct Dialect {
  char delimiter = kNoDelimiter;
  Quoting quoting = Quoting::kStrict;
  size_t header = 0;  // Among the rows that are not blank.
  size_t usual_names = 0;
  size_t regular_rows = 0;
};

bool IsUsualName(std::string_view cell, std::string_view known_column) {
  constexpr std::array<std::string_view, 20> kNames = {
      "label", "labels", "class",   "category",  "target",    "id",       "key",
      "name",  "stem",   "path",    "file",      "filename",  "filepath", "fname",
      "img",   "image",  "imageid", "imagename", "imagepath", "split"};
  std::string name = FoldCase(cell);
  if (!name.empty() && name == FoldCase(known_column)) return true;
  std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '-' || c == '#'; });
  return std::ranges::find(kNames, name) != kNames.end();
}

// None if the row is rather data: it has a number, or its usual names are values that recur below them.
size_t CountUsualNames(const std::vector<Cells>& rows, const Cells& row, std::string_view known_column) {
  if (std::ranges::any_of(row, [](const std::string& cell) { return ParseNumber(cell).has_value(); }))
    return 0;
  size_t count = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    const auto repeats = [&](const Cells& other) {
      return i < other.size() && other[i] == row[i] && other != row;
    };
    count += IsUsualName(row[i], known_column) && std::ranges::none_of(rows, repeats) ? 1 : 0;
  }
  return count;
}

// None if `delimiter` does not divide the rows.
std::optional<Dialect> TryDelimiter(std::string_view text, char delimiter, std::string_view known_column) {
  std::vector<Cells> rows;
  for (const Quoting quoting : {Quoting::kStrict, Quoting::kLenient, Quoting::kNone}) {
    rows.clear();
    const Status read =
        ForEachCsvRow(text, delimiter, quoting, [&](std::span<const std::string> cells, size_t) {
          rows.emplace_back(cells.begin(), cells.end());
          return rows.size() < kRowsSampled;
        });
    if (read.ok()) break;
  }
  const size_t narrowest = delimiter == kNoDelimiter ? 1 : 2;
  std::map<size_t, size_t> widths;
  size_t divided = 0;
  for (const Cells& row : rows) {
    if (row.size() < narrowest) continue;
    ++widths[row.size()];
    ++divided;
  }
  if (widths.empty()) return std::nullopt;
  const auto [width, regular_rows] =
      *std::ranges::max_element(widths, {}, [](const auto& w) { return w.second; });

  std::optional<Dialect> best;
  for (size_t i = 0; i < rows.size() && (!best || i < kMostTitleRows); ++i) {
    if (rows[i].size() < narrowest) continue;
    const size_t usual_names = CountUsualNames(rows, rows[i], known_column);
    if (best ? usual_names > best->usual_names : usual_names > 0 || rows[i].size() >= width) {
      best = {.delimiter = delimiter, .header = i, .usual_names = usual_names, .regular_rows = regular_rows};
    }
  }
  // Rows whose last cells are empty may be the majority, but then a header shows it.
  return best->usual_names > 0 || 2 * divided >= rows.size() ? best : std::nullopt;
}

// As in "a.jpg 0", and not as in "my cat.jpg".
bool IsListWithSpaces(std::string_view text) {
  size_t rows = 0;
  size_t fitting = 0;
  const Status read =
      ForEachCsvRow(text, ' ', Quoting::kLenient, [&](std::span<const std::string> cells, size_t) {
        const bool ends_in_name = cells.back().find('.') != std::string::npos && !ParseNumber(cells.back());
        fitting += cells.size() > 1 && cells.front().find('.') != std::string::npos && !ends_in_name ? 1 : 0;
        return ++rows < kRowsSampled;
      });
  return read.ok() && fitting > 0 && fitting + 1 >= rows;
}

Dialect FindDialect(std::string_view text, std::string_view delimiters, std::string_view known_column) {
  std::optional<Dialect> best;
  const auto merit = [](const Dialect& dialect) {
    return std::pair(dialect.usual_names, dialect.regular_rows);
  };
  for (const char delimiter : delimiters) {
    const std::optional<Dialect> dialect = TryDelimiter(text, delimiter, known_column);
    if (dialect && (!best || merit(*dialect) > merit(*best))) best = dialect;
  }
  if (!best && IsListWithSpaces(text)) best = TryDelimiter(text, ' ', known_column);
  if (!best) best = TryDelimiter(text, kNoDelimiter, known_column);
  return best.value_or(Dialect());
}

// Sets `bad_quote` if another way of quoting might do.
Result<Table> ReadRows(std::string_view text, const Dialect& dialect, bool& bad_quote) {
  Table table{.header = Table::Header::kFirstRow, .semicolons = dialect.delimiter == ';'};
  Cells header;
  size_t index = 0;
  Status status;
  const auto add = [&](std::span<const std::string> cells, size_t line) {
    if (index++ < dialect.header || std::ranges::equal(cells, header)) return true;
    if (header.empty()) {
      header.assign(cells.begin(), cells.end());
      const size_t lines = std::ranges::count(text, '\n');
      for (const std::string& cell : cells) table.columns.push_back({cell});
      for (Table::Column& column : table.columns) {
        if (cells.size() * lines <= text.size()) column.values.Reserve(lines, text.size() / cells.size());
      }
    } else if (cells.size() > header.size()) {
      status = {Code::kInvalid,
                fmt::format("line {} has {} cells, but the header has {} (the last is {}); put quotes around "
                            "values that hold the delimiter, or name every column",
                            line, cells.size(), header.size(), Quoted(header.back()))};
      return false;
    } else {
      for (size_t i = 0; i < header.size(); ++i) {
        table.columns[i].values.Add(i < cells.size() ? cells[i] : std::string_view());
      }
    }
    status = table.CheckLimits();
    return status.ok();
  };
  const Status read = ForEachCsvRow(text, dialect.delimiter, dialect.quoting, add);
  bad_quote = !read.ok();
  FEEDFS_TRY(read.ok() ? status : read);
  return table;
}

}  // namespace

Result<Table> ParseCsv(std::string_view text, const std::string& name, std::string_view known_column) {
  // The comma loses ties, since it is the likeliest to occur inside values.
  std::string_view delimiters = "\t;|,";
  const bool declared = text.size() > 5 && ToLower(text.substr(0, 4)) == "sep=";  // As Excel has it.
  if (declared) {
    delimiters = text.substr(4, 1);
    text.remove_prefix(5);
  }
  Dialect dialect = FindDialect(text, delimiters, known_column);
  if (dialect.header > 0) {
    LogInfo(fmt::format("{}: skipped {} above the header", name, FormatCount(dialect.header, "line")));
  }
  bool bad_quote = false;
  Result<Table> strict = ReadRows(text, dialect, bad_quote);
  for (const Quoting quoting : {Quoting::kLenient, Quoting::kNone}) {
    if (!bad_quote || (quoting == Quoting::kNone && dialect.delimiter != '\t')) break;
    dialect.quoting = quoting;
    if (Result<Table> table = ReadRows(text, dialect, bad_quote); !bad_quote) return table;
  }
  return strict;
}

}  // namespace feedfs
